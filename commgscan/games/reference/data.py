"""A user's file of things: feature vectors or small images, with optional attributes. Nothing is ever unpickled."""

import math
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from commgscan.concepts.attributes import MAX_VALUES, folded
from commgscan.errors import UsageError, nearest
from commgscan.games.reference.csv_columns import Column, read_columns

MAX_BYTES = 200 * 2**20  # Of a file, and of an NPZ's arrays once they are unpacked.
MAX_NUMBERS, MAX_FEATURES = 50_000_000, 4096  # In all, and in one row.

_LABEL_NAMES = ("label", "labels", "class", "target")
_Labels = dict[str, Sequence]


class Data(NamedTuple):
    """The distinct rows of a file."""

    features: np.ndarray  # [row, ...]
    concepts: np.ndarray  # [row, attribute]
    words: dict[str, list[str]]
    numbers: np.ndarray  # [row]; its place among all of the file's rows, from 0.


def read_data(path: Path, label_columns: Sequence[str] = ()) -> Data:
    """Raises a UsageError that names the file and its fault."""
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise UsageError(f"It has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
        reader = {".npz": _from_npz, ".csv": _from_csv, ".tsv": _from_csv}.get(path.suffix.lower())
        if not (reader and path.is_file()):
            raise UsageError("Give a file whose name ends in .npz, .csv or .tsv.")
        return _checked(*reader(path, [name.strip() for name in label_columns]))
    except OSError as error:
        raise UsageError(f"Cannot read the data {path}: {error.strerror or error}.") from None
    except UsageError as error:
        raise UsageError(f"Cannot use the data {path}. {error}") from None


def _from_npz(path: Path, named: list[str]) -> tuple[np.ndarray, _Labels]:
    try:
        with zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
                raise UsageError(f"It unpacks to {size:,} bytes, and the limit is {MAX_BYTES:,}.")
            arrays = {}
            for member in archive.namelist():
                with archive.open(member) as file:
                    arrays[member.removesuffix(".npy")] = np.lib.format.read_array(file, allow_pickle=False)
    except UsageError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, RuntimeError) as error:
        raise UsageError(
            f"Save arrays of numbers or of text with numpy.savez. Pickled objects are never loaded. ({error})"
        ) from None
    tables = [name for name, array in arrays.items() if array.ndim > 1 and name != "attributes"]
    if "features" not in arrays and len(tables) != 1:
        raise UsageError(f"It needs an array called features, with a row for each thing. It has {list(arrays)}.")
    features = arrays.pop("features" if "features" in arrays else tables[0])
    if (table := arrays.get("attributes")) is not None and table.ndim == 2:
        arrays |= {f"attribute{number}": column for number, column in enumerate(arrays.pop("attributes").T, start=1)}
    labels: _Labels = {}
    for name in _matched(named, list(arrays)) or arrays:
        if (array := arrays[name]).shape != features.shape[:1]:
            raise UsageError(
                f"The attribute {name!r} needs one value for each row, shape {features.shape[:1]}; got {array.shape}. "
                "To leave an array out, name the others in label_columns."
            )
        labels[name] = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in array.tolist()]
    return features, labels


def _from_csv(path: Path, named: list[str]) -> tuple[np.ndarray, _Labels]:
    columns = read_columns(path)
    chosen = _matched(named, [column.name for column in columns])
    chosen = chosen or [each.name for each in columns if each.is_text or folded(each.name) in _LABEL_NAMES]
    labels = {each.name: _labels_in(each) for each in columns if each.name in chosen}
    if not (features := [each.all_numbers() for each in columns if each.name not in chosen]):
        raise UsageError("It has no column of numbers to serve as a feature.")
    return np.column_stack(features), labels


def _labels_in(column: Column) -> Sequence:
    return column.numbers.tolist() if np.isfinite(column.numbers).all() else column.cells


def _matched(named: list[str], known: list[str]) -> list[str]:
    by_folded = {folded(name): name for name in known}
    for name in named:
        if folded(name) not in by_folded:
            raise UsageError(f"label_columns names {name!r}, which it lacks. {nearest(name, known, 'name')[:1000]}")
    return [name for name in known if folded(name) in map(folded, named)]


def _checked(features: np.ndarray, labels: _Labels) -> Data:
    if features.dtype.kind not in "biuf" or not 2 <= features.ndim <= 4 or not features.size:
        raise UsageError(
            "Its features must be numbers, as [row, feature], [row, y, x] or [row, y, x, channel]; "
            f"got {features.dtype} of shape {features.shape}."
        )
    if (width := features[0].size) > MAX_FEATURES or features.size > MAX_NUMBERS:
        raise UsageError(
            f"It has {len(features):,} rows of {width:,} numbers. The limits are {MAX_FEATURES:,} in a row, "
            f"and {MAX_NUMBERS:,} in all."
        )
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(features, np.float32) + np.float32(0)  # Adding 0 makes -0 plain 0.
    flat = features.reshape(len(features), -1)
    if not (finite := np.isfinite(flat).all(1)).all():
        raise UsageError(f"Row {finite.argmin()}, counted from 0, has NaN or infinity. Drop it, or fill it in.")
    # A copy of a row could fall on both sides of the split, or stand beside itself as a candidate.
    kept = np.sort(np.unique(flat.view(f"V{flat[0].nbytes}").ravel(), return_index=True)[1])
    words, concepts = {}, np.zeros((len(features), len(labels)), np.int64)
    for place, (name, values) in enumerate(labels.items()):
        words[name], concepts[:, place] = _numbered(name, values)
    return Data(features[kept], concepts[kept], words, kept)


def _numbered(name: str, values: Sequence) -> tuple[list[str], list[int]]:
    """An attribute's words in order, and each row's place among them. Case and spacing make no new word."""
    if all(isinstance(each, int | float) for each in values):
        keys = list(values)
        missing = (not math.isfinite(each) for each in values)
        spellings = {each: str(each).removesuffix(".0") for each in values}
    else:
        texts = [" ".join(str(each).split()) for each in values]
        keys, missing = list(map(folded, texts)), (not each for each in texts)
        spellings = dict(zip(reversed(keys), reversed(texts), strict=True))
    for row in (row for row, is_missing in enumerate(missing) if is_missing):
        raise UsageError(f"Row {row}, counted from 0, has no {name!r}. Drop it, or fill it in.")
    if not 2 <= len(spellings) <= MAX_VALUES:
        raise UsageError(
            f"The attribute {name!r} has {len(spellings):,} different values, and needs 2 to {MAX_VALUES:,}. Remove it."
        )
    places = {key: place for place, key in enumerate(sorted(spellings))}
    return [spellings[key] for key in places], [places[key] for key in keys]
