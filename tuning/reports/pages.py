"""The HTML report of a run, a search or a comparison: one file that needs nothing else."""

import base64
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure

from rllib_models.analysis.evaluation import evaluate_agents
from rllib_models.runtime.streams import stream
from rllib_models.storage import folders
from rllib_models.storage.run_folder import RunFolder
from tuning.reports import comparison, plots, search_report
from tuning.reports.episodes import gif, record_episode
from tuning.reports.run_tables import run_tables
from tuning.reports.tables import Table
from tuning.studies.estimates import Estimate
from tuning.studies.study import COMPARISON, REPRODUCTION, Study

_EPISODES_SHOWN = 2
_POSITIONS_SHOWN = 64  # A heat map of more cannot be read, and takes minutes to draw.


class Plot(NamedTuple):
    """A figure on a page."""

    title: str
    figure: Figure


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


def write_report(path: Path) -> Path:
    """Also writes each table as CSV and LaTeX, and each plot as SVG and PDF, into `report/` beside the page."""
    makers = {"run": _run, "search": _search, COMPARISON: _study, REPRODUCTION: _study}
    kind = folders.read_manifest(path, *makers)["kind"]
    blocks = list(makers[kind](path))
    page = templates.get_template("report.html").render(
        title=f"{kind.capitalize()}: {path.resolve().name}", blocks=map(_shown, blocks)
    )
    with folders.writing(path):
        (path / "report").mkdir(exist_ok=True)
        for block in blocks:
            _export(block, path / "report")
        folders.write_atomically(path / "report.html", page.encode(errors="replace"))
    return path / "report.html"


def _run(path: Path) -> Iterator[Block]:
    run = RunFolder(path)
    agents, episodes = run.agents()
    records, evaluation = run.records(), evaluate_agents(agents, episodes)
    panels = {}
    for key, title in comparison.MEASURES.items():
        logged = [record for record in records if record[key] is not None]
        values = [Estimate(record[key], None, None) for record in logged]
        panels[title] = {agents.settings.method: ([record["episodes"] for record in logged], values)}
    yield Plot("Learning curves", plots.curves(panels, comparison.success_levels(evaluation["scripted_floor"])))
    yield from reversed(run_tables(evaluation, evidence=True))
    yield from _language_at_work(run, evaluation, "")
    yield _settings_table({"value": dict(agents.settings)})


def _language_at_work(run: RunFolder, evaluation: dict[str, Any], whose: str) -> Iterator[Block]:
    if 0 < len(information := evaluation["slot_information"] or ()) <= _POSITIONS_SHOWN:
        positions = [f"position {place + 1}" for place in range(len(information))]
        heat = plots.heat_map(information, positions, evaluation["attributes"], "mutual information, bits")
        yield Plot(f"Slots and attributes{whose}", heat)
    agents, _ = run.agents()
    rng, films = stream(0, "report"), []
    for name, among in (("training", agents.split.train), ("zero-shot", agents.split.test)):
        for concept_id in np.resize(rng.permutation(np.flatnonzero(among)), _EPISODES_SHOWN):
            episode = record_episode(agents, concept_id, rng)
            films.append((f"{name}: {episode.instruction}", gif(episode)))
    yield Films(f"Episodes{whose}", films)


def _search(path: Path) -> Iterator[Block]:
    manifest = folders.read_manifest(path, "search")
    yield from search_report.outcome_lines(path)
    if figure := search_report.scores_figure(path):
        yield Plot("Scores", figure)
    yield from search_report.search_tables(path)
    yield _settings_table({"value": manifest["values"] | manifest["options"]})


def _study(path: Path) -> Iterator[Block]:
    study = Study(path)
    groups: dict[str, dict[str, str]] = {}
    for label in comparison.started(study, {label: label for label in study.arms}):
        groups.setdefault(study.arms[label].settings.preset, {})[label.rpartition("/")[2]] = label
    if not groups:
        yield "No run has ended yet."
    for preset, names in groups.items():
        yield Plot(f"Learning curves on {preset}", comparison.learning_curves(study, names))
        for table in comparison.comparison_tables(study, names):
            table.title += f" on {preset}"
            yield table
    for label, arm in study.arms.items() if study.manifest["kind"] == COMPARISON else ():
        first = arm.runs()[0]
        if "folder" in study.ledger.results.get(first, {}) and (run := study.ledger.run_folder(first)).path.exists():
            evaluation, whose = folders.read_json(run.evaluation_file), f" of {label}, seed {first.seed}"
            lexicon = run_tables(evaluation, evidence=False)[0]
            lexicon.title += whose
            yield lexicon
            yield from _language_at_work(run, evaluation, whose)
    yield comparison.seed_table(study)
    yield _settings_table({label: dict(arm.settings) for label, arm in study.arms.items()})


def _settings_table(columns: dict[str, dict[str, Any]]) -> Table:
    def text(value: Any) -> str:
        return ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    names = dict.fromkeys(name for settings in columns.values() for name in settings)
    rows = [[name, *(text(settings[name]) for settings in columns.values())] for name in names]
    return Table("Settings", ["setting", *columns], rows)


def _shown(block: Block) -> dict[str, Any]:
    if isinstance(block, str):
        return {"text": block}
    if isinstance(block, Table):
        return {"title": block.title, "table": block}
    if isinstance(block, Plot):
        return {"title": block.title, "plot": _data_url("image/svg+xml", plots.svg(block.figure).encode())}
    return {"title": block.title, "films": [(caption, _data_url("image/gif", film)) for caption, film in block.gifs]}


def _data_url(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(contents).decode()}"


def _export(block: Block, folder: Path) -> None:
    if isinstance(block, Table | Plot):
        stem = folder / re.sub(r"\W+", "-", block.title.lower())
        if isinstance(block, Table):
            files = {".csv": block.csv().encode(errors="replace"), ".tex": block.latex().encode()}
        else:
            pdf = io.BytesIO()
            block.figure.savefig(pdf, format="pdf")
            files = {".svg": plots.svg(block.figure).encode(), ".pdf": pdf.getvalue()}
        for suffix, contents in files.items():
            folders.write_atomically(stem.with_suffix(suffix), contents)
