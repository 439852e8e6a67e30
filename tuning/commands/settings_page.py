"""The manual's tables of settings and options, made from the code. `make docs` writes them into docs/settings.md."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic.fields import FieldInfo

from rllib_models.config.names import SHORT_NAMES
from tuning.commands.setting_flags import SETTINGS_GROUPS, choices, option_fields, own_fields, short_name_fields
from tuning.reports.tables import Table
from tuning.search.plan import SearchSettings

MARK = "<!-- The rest of this page is made from the code, by make docs. -->\n"
_NO_LIMIT = 2**63


def renewed(page: str) -> str:
    """The page with today's tables after its mark."""
    return "\n\n".join([page[: page.index(MARK)] + MARK.strip(), *_sections()]) + "\n"


def _sections() -> Iterator[str]:
    for group in SETTINGS_GROUPS:
        yield f"## {group.__doc__}"
        yield _table("Setting", own_fields(group))
    yield "## Weights of the built-in terms"
    yield "Every run has these terms, and a weight of 0 turns one off. Most methods have their own weights."
    rows = [
        [name, SHORT_NAMES[name], _default(field), field.description] for name, field in short_name_fields().items()
    ]
    yield Table("", ["Short name", "Full name", "Default", "Meaning"], rows).markdown()
    yield "## Options of components"
    yield "The components in a heading have its options, and so do their subclasses."
    yield "Any discriminator, and any asker, has those that say how it is trained."
    for owners, fields in option_fields().items():
        role, _, names = owners.partition(" ")
        yield f"### {role.capitalize()} " + ", ".join(f"`{name}`" for name in names.split(", "))
        yield _table("Option", fields)
    yield "## Search"
    yield "These go under `[search]` in a file, and its [ranges](search.md) under `[search.ranges]`."
    yield _table("Option", own_fields(SearchSettings))


def _table(kind: str, fields: Mapping[str, FieldInfo]) -> str:
    rows = [
        [name, _default(field), field.description, _values(name if kind == "Setting" else "", field)]
        for name, field in fields.items()
    ]
    return Table("", [kind, "Default", "Meaning", "Values"], rows).markdown()


def _default(field: FieldInfo) -> str:
    if (default := field.default) is None:
        return "–"
    if isinstance(default, tuple):
        return ", ".join(map(str, default)) or "none"
    return "none" if default in ("", {}) else str(default).lower()


def _values(setting: str, field: FieldInfo) -> str:
    if names := choices(setting, field):
        return ", ".join(names)
    words = {"ge": "", "gt": "above ", "le": "", "lt": "below "}
    ends = {
        key[0]: f"{word}{getattr(each, key):,}"
        for each in field.metadata
        for key, word in words.items()
        if abs(getattr(each, key, _NO_LIMIT)) < _NO_LIMIT
    }
    low, high = ends.get("g", ""), ends.get("l")
    return f"{low} to {high}" if high else f"from {low}" if low[:1].isdigit() else low


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(renewed(file.read_text("utf-8")), "utf-8")
