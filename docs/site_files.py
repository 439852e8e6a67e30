"""Gives the site the repository's layout, so that the same links work in both."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The theme's files, the pages, and whatever those link to."""
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = ((page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")))
    linked = {(page.parent / link).resolve() for page, link in links}
    own = sorted(path for path in {*pages, *linked, *(ROOT / each for each in config.extra_css)} if path.is_file())
    names = (path.relative_to(ROOT).as_posix() for path in own)
    theme = [file for file in files if file.src_dir != config.docs_dir]
    return Files([*theme, *(File(name, str(ROOT), config.site_dir, config.use_directory_urls) for name in names)])


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Rank the changelog last in a search, since it names every setting that ever changed."""
    if page.file.src_uri == "CHANGELOG.md":
        page.meta["search"] = {"boost": 0.1}
    return markdown
