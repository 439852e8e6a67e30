"""The blocks of code in the manual's pages."""

import re
from typing import NamedTuple

from helpers import ROOT

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


class Block(NamedTuple):
    is_marked: bool  # By a comment on the line above, which says why no test runs it.
    language: str
    text: str

    @property
    def file_name(self):
        """The name that a comment on its first line gives it, if any."""
        named = re.match(r"# (\S+\.(?:py|toml))\n", self.text)
        return named and named[1]


def blocks_of(page):
    found = re.findall(r"(<!-- .* -->\n)?```(sh|python|toml)\n((?s:.*?))```", PAGES[page].read_text())
    return [Block(bool(mark), language, text) for mark, language, text in found]


def code_of(page, language):
    return [block.text for block in blocks_of(page) if block.language == language]
