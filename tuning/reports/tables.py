"""One table type, and its forms as CSV, LaTeX and Markdown. Every cell is plain text in each of them."""

import csv
import io
import re
from dataclasses import dataclass
from typing import Any

from tuning.reports.latex import caption_of, table_floats

_ROUNDING_ERROR = 1e-12


def cell_text(value: Any) -> str:
    """A value as a table shows it."""
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2g}" if _ROUNDING_ERROR < abs(value) < 0.01 else f"{value:z.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


@dataclass
class Table:
    """Rows of values under a header."""

    title: str
    header: list[str]
    rows: list[list[Any]]
    note: str = ""
    form: str = "z.3f"  # Of its means and their intervals.
    basis: str = ""  # The seeds and the budget behind it.

    def text_rows(self) -> list[list[str]]:
        """The rows as they are shown."""
        return [[each.text(self.form) if _is_estimate(each) else cell_text(each) for each in row] for row in self.rows]

    def csv(self) -> str:
        """Numbers keep all their digits. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
        # A mean with its interval is text, so its three numbers get columns of their own, at the end.
        split = [at for at in range(len(self.header)) if any(_is_estimate(row[at]) for row in self.rows)]
        header = self.header + [f"{self.header[at]} {part}" for at in split for part in ("mean", "low", "high")]
        rows = [
            [each.text(self.form) if _is_estimate(each) else each for each in row]
            + [number for at in split for number in (row[at] if _is_estimate(row[at]) else [None] * 3)]
            for row in self.rows
        ]
        buffer = io.StringIO()
        csv.writer(buffer).writerows([map(_inert, row) for row in [header, *rows]])
        return buffer.getvalue()

    def latex(self, label: str = "table") -> str:
        """One float with a caption, or several if one could not hold it legibly."""
        return table_floats(self.header, self.text_rows(), caption_of(self.title, self.note, self.basis), label)

    def markdown(self) -> str:
        """The table, and its note below it."""
        header, *rows = (
            "| " + " | ".join(re.sub(r"([\\|*`<]|\](?=\())", r"\\\1", " ".join(cell.split())) for cell in row) + " |"
            for row in [self.header, *self.text_rows()]
        )
        table = "\n".join([header, "|" + "---|" * len(self.header), *rows])
        return f"{table}\n\n{self.note}" if self.note else table


def _is_estimate(value: Any) -> bool:
    return hasattr(value, "low")  # Importing the class would import SciPy, before any command has begun.


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
