"""Any text as ASCII that LaTeX compiles with no packages."""

import unicodedata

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
