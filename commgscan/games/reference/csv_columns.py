"""The columns of a CSV file, as spreadsheets, pandas, R and NumPy save one."""

import csv
import io
import re
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from commgscan.errors import UsageError

_DELIMITERS = "\t;,"  # A comma comes last, since beside either of the others it may be a decimal point.


class Column:
    """Its cells as text, each with the line that it is on."""

    def __init__(self, name: str, cells: list[str], lines: list[int], decimal_comma: bool) -> None:
        self.name, self.cells, self.lines, self._decimal_comma = name, cells, lines, decimal_comma

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN where a cell is none."""
        cells = pd.Series(self.cells, dtype=object).str.replace("−", "-")
        cells = cells.str.replace(",", ".") if self._decimal_comma else cells
        return pd.to_numeric(cells, errors="coerce").to_numpy(float)

    @property
    def is_text(self) -> bool:
        """Whether no cell is a number."""
        return bool(np.isnan(self.numbers).all())

    def all_numbers(self) -> np.ndarray:
        """`numbers`, or a UsageError for the first cell that is none."""
        if not (finite := np.isfinite(self.numbers)).all():
            at = int(finite.argmin())
            raise UsageError(
                f"Line {self.lines[at]} has {self.cells[at][:40]!r} under {self.name!r}, where a number is needed. "
                "Correct it, or if that column is an attribute, add it to label_columns."
            )
        return self.numbers


def read_columns(path: Path) -> list[Column]:
    """Without blank lines, empty columns and an index that has no heading. With no headings, names count from 1."""
    rows, decimal_comma = _rows(path)
    if len(rows) < 2:
        raise UsageError("It has fewer than two lines.")
    lines, width = list(rows), max(map(len, rows.values()))
    padded = ([*row, *[""] * (width - len(row))] for row in rows.values())
    whole = [Column("", list(cells), lines, decimal_comma) for cells in zip(*padded, strict=True) if any(cells)]
    if not _has_headings(whole):
        return [Column(str(place), each.cells, lines, decimal_comma) for place, each in enumerate(whole, start=1)]
    columns = [Column(each.cells[0].lstrip("# "), each.cells[1:], lines[1:], decimal_comma) for each in whole]
    columns = columns[1:] if re.fullmatch(r"|Unnamed: 0", columns[0].name) else columns
    names = [column.name for column in columns]
    if "" in names:
        line = next(line for line, cell in zip(lines[1:], columns[names.index("")].cells, strict=True) if cell)
        raise UsageError(f"Line {line} has a cell under no heading.")
    if len(set(names)) < len(names):
        raise UsageError(f"Two columns have the heading {max(names, key=names.count)!r}.")
    return columns


def _rows(path: Path) -> tuple[dict[int, list[str]], bool]:
    """The cells of each line that has any, and whether a comma in one is a decimal point."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("It is not UTF-8 text. Save it as CSV UTF-8.") from None
    text = re.sub(r"\Asep=.(?=\n)", "", text)  # A hint for Excel.
    first = re.sub(r'"[^"]*"', "", text.lstrip().partition("\n")[0]).strip()
    delimiter = next((each for each in _DELIMITERS if each in first), " ")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=False)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise UsageError(f"Line {reader.line_num} cannot be read: {error}.") from None
    return {line: row for line, row in rows if any(row)}, delimiter != ","


def _has_headings(columns: list[Column]) -> bool:
    """Whether the first line has text above numbers, or numbers the columns as pandas does."""
    firsts = [each.cells[0] for each in columns if np.isfinite(each.numbers[1:]).any()]
    named = any(np.isnan(each.numbers[0]) and np.isfinite(each.numbers[1:]).any() for each in columns if each.cells[0])
    numbered = [cell for cell in firsts if cell]
    return named or (len(numbered) > 1 and numbered == list(map(str, range(len(numbered)))))
