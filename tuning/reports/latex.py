"""Tables and figures as LaTeX floats, which need only booktabs and graphicx, and any text as ASCII within them."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

# In letters of a table's type: a column, the page, the widest cell, and the gap between two cells.
_COLUMN, _PAGE, _CELL, _GAP = 68, 150, 44, 2
_MOST_LINES = 48  # Of one float.
_CAPTION_LETTERS = 900

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SIGNS = "geq leq neq approx pm times div cdot infty to leftarrow langle rangle sum surd in"
_MATHS = zip("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩ≥≤≠≈±×÷·∞→←⟨⟩∑√∈", f"{_GREEK} {_SIGNS}".split(), strict=True)
_LETTERS = zip("ßæÆœŒøØłŁ", ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"), strict=True)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_KNOWN = (
    {char: rf"\{char}" for char in "&%$#_{}"}
    # After the end of a row, a bracket or a star would be read as its option.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {char: rf"$\{name}$" for char, name in _MATHS}
    | {char: rf"\{name}{{}}" for char, name in _LETTERS}
    | {char: f"$^{digit}$" for digit, char in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {char: f"$_{digit}$" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "°": r"$^\circ$"}
    | {"−": "$-$", "–": "--", "—": "---", "\u2018": "`", "\u2019": "'", "“": "``", "”": "''"}
)


def table_floats(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str, label: str) -> str:
    """A table that is too wide or too long for a page goes on in further floats, which repeat its first column."""
    # A heading is wrapped to the width of the cells under it, or of its own longest word.
    widths = [
        min(_CELL, max([1, *(len(row[at]) for row in rows), *map(len, title.split())]))
        for at, title in enumerate(header)
    ]
    heading, *cells = (
        [_lines(text, width) for text, width in zip(row, widths, strict=True)] for row in [header, *rows]
    )
    floats: list[str] = []
    for columns in _column_groups(widths):
        is_wide = sum(widths[at] + _GAP for at in columns) > _COLUMN
        for part in _row_groups([[row[at] for at in columns] for row in cells]):
            lines = [
                # Scaled down only if this document's type is wider than was allowed for.
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{@{{}}{'l' * len(columns)}@{{}}}}",
                r"\toprule",
                _row([heading[at] for at in columns], "b"),
                r"\midrule",
                *(_row(row, "t") for row in part),
                r"\bottomrule",
                r"\end{tabular}}",
            ]
            title = _caption(caption, f"tab:{label}") if not floats else _caption("Continued from the table before.")
            floats.append(
                _float("table", is_wide, [title, r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}", *lines])
            )
    return "\n".join(floats)


def figure_float(file_name: str, fits_column: bool, caption: str, label: str) -> str:
    """The float for a figure's file."""
    picture = rf"\includegraphics[width=\linewidth,height=0.75\textheight,keepaspectratio]{{{file_name}}}"
    return _float("figure", not fits_column, [picture, _caption(caption, f"fig:{label}")])


def caption_of(title: str, note: str, basis: str) -> str:
    """If it is too long the note gives way, and not the seeds and the budget."""
    title, basis = (textwrap.shorten(each, _CAPTION_LETTERS // 3, placeholder=" ...") for each in (title, basis))
    note = textwrap.shorten(note, _CAPTION_LETTERS - len(title) - len(basis), placeholder=" ...")
    return " ".join(filter(None, [f"{title}.", note, basis]))


def _float(kind: str, is_wide: bool, lines: list[str]) -> str:
    kind += "*" * is_wide
    return "\n".join([rf"\begin{{{kind}}}[tp]", r"\centering", *lines, rf"\end{{{kind}}}", ""])


def _caption(text: str, label: str = "") -> str:
    # A name may be one long word, which TeX would never break.
    words = (
        r"\allowbreak{}".join(map(latex_text, textwrap.wrap(word, 12, break_on_hyphens=False))) for word in text.split()
    )
    name = re.sub(r"[^a-z0-9:-]", lambda found: f"{ord(found[0]):x}", label.replace("_", "-"))
    return rf"\sloppy\caption{{{' '.join(words)}}}" + (rf"\label{{{name}}}" if label else "")


def _lines(text: str, width: int) -> list[str]:
    return [text] if len(text) <= width else textwrap.wrap(text, width, break_on_hyphens=False) or [""]


def _row(cells: Sequence[list[str]], aligned: str) -> str:
    def cell(lines: list[str]) -> str:
        text = r"\\".join(re.sub(r"(?<![^\s}])-(?=\d)", "$-$", latex_text(line)) for line in lines)
        return text if len(lines) == 1 else rf"\begin{{tabular}}[{aligned}]{{@{{}}l@{{}}}}{text}\end{{tabular}}"

    return " & ".join(map(cell, cells)) + r" \\"


def _column_groups(widths: Sequence[int]) -> Iterator[list[int]]:
    group = [0]
    for at in range(1, len(widths)):
        if len(group) > 1 and sum(widths[each] + _GAP for each in (*group, at)) > _PAGE:
            yield group
            group = [0]
        group.append(at)
    yield group


def _row_groups(rows: Sequence[list[list[str]]]) -> Iterator[list[list[list[str]]]]:
    group: list[list[list[str]]] = []
    for row in rows:
        if group and sum(max(map(len, each)) for each in (*group, row)) > _MOST_LINES:
            yield group
            group = []
        group.append(row)
    yield group


def latex_text(text: str) -> str:
    """A character that LaTeX has no command for is shown by its code, as in [U+4E2D]."""
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(char: str) -> str:
    if char in _KNOWN:
        return _KNOWN[char]
    if char.isspace():
        return " "
    if char.isascii() and char.isprintable():
        return char
    plain = unicodedata.normalize("NFKD", char)
    if plain[-1] in _ACCENTS and len(plain) > 1:
        return rf"\{_ACCENTS[plain[-1]]}{{{latex_text(plain[:-1])}}}"
    if plain != char and all(each.isascii() or each in _KNOWN for each in plain):
        return latex_text(plain)
    return latex_text(f"[U+{ord(char):04X}]")
