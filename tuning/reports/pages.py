"""A page of sentences, tables, plots and animations: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from rllib_models.storage import folders
from tuning.reports import ownership, plots
from tuning.reports.latex import caption_of, figure_float
from tuning.reports.tables import Table


@dataclass
class Plot:
    """A figure on a page. `basis` gives the seeds and the budget behind it."""

    title: str
    figure: plots.Chart
    note: str = ""
    basis: str = ""

    @cached_property
    def svg(self) -> str:
        """The figure, drawn once for both the page and its own file."""
        return plots.svg(self.figure)


class Films(NamedTuple):
    """Captioned animations on a page."""

    title: str
    gifs: list[tuple[str, bytes]]


Block = str | Table | Plot | Films

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("tuning.reports"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def resting_on(basis: str, blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks, with these seeds and this budget for each table and plot that states none of its own."""
    for block in blocks:
        if isinstance(block, Table | Plot):
            block.basis = block.basis or basis
        yield block


def write_page(out: Path, name: str, title: str, blocks: Iterable[Block]) -> Path:
    """Write `out`, or NAME.html in that folder. Beside it a folder gets each table and plot as files of its own."""
    blocks, page = list(blocks), out if out.suffix.lower() in (".html", ".htm") else out / f"{name}.html"
    parts = [block for block in blocks if isinstance(block, Table | Plot)]
    stems = zip(ownership.stems_of(part.title for part in parts), parts, strict=True)
    files = {f"{stem}.{suffix}": contents for stem, part in stems for suffix, contents in _files(part, stem).items()}
    with folders.writing(page.parent):
        earlier = ownership.earlier_files(page)
        (folder := ownership.free_folder(page, files, earlier)).mkdir(parents=True, exist_ok=True)
        listing, shown = ownership.listing(folder, files), map(_shown, blocks)
        text = templates.get_template("report.html").render(title=title, blocks=shown, listing=listing)
        for file_name, contents in files.items():
            folders.write_atomically(folder / file_name, contents)
        folders.write_atomically(page, text.encode(errors="replace"))
        # Only now, so that a report that cannot be written leaves the earlier one.
        for file in set(earlier) - {folder / file_name for file_name in files}:
            file.unlink()
    return page


def _shown(block: Block) -> dict[str, Any]:
    if isinstance(block, str):
        return {"text": block}
    if isinstance(block, Table):
        return {"title": block.title, "table": block}
    if isinstance(block, Plot):
        picture = _data_url("image/svg+xml", plots.for_screen(block.svg).encode())
        return {"title": block.title, "plot": picture, "note": block.note}
    return {"title": block.title, "films": [(caption, _data_url("image/gif", film)) for caption, film in block.gifs]}


def _data_url(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(contents).decode()}"


def _files(block: Table | Plot, stem: str) -> dict[str, bytes]:
    if isinstance(block, Table):
        return {"csv": block.csv().encode(errors="replace"), "tex": block.latex(stem).encode()}
    pdf = io.BytesIO()
    block.figure.savefig(pdf, format="pdf")
    caption = caption_of(block.title, block.note, block.basis)
    return {
        "svg": block.svg.encode(),
        "pdf": pdf.getvalue(),
        "csv": block.figure.data.csv().encode(errors="replace"),
        "tex": figure_float(f"{stem}.pdf", block.figure.fits_column, caption, stem).encode(),
    }
