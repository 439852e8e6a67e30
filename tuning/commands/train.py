"""Train a speaker and a listener."""

import json
from argparse import ArgumentParser, Namespace

from commgscan.errors import UsageError
from rllib_models.config.names import flattened
from rllib_models.config.resolve import explained, merged
from rllib_models.learning.setup_warnings import warn_of
from rllib_models.storage import folders
from rllib_models.storage.borrowed import defaults_under, with_sources
from tuning import api
from tuning.commands import flags, setting_flags

USAGE = "[--preset P] [--method M] [--config F.toml] [--seed N] [--episodes N] [--out DIR] [--dry-run] [...]"


def configure(parser: ArgumentParser) -> None:
    """Add this command's flags."""
    setting_flags.add_settings(parser)
    flags.add_output(parser, parallel=False)
    parser.add_argument("--dry-run", action="store_true", help="show every value and the layer that gave it, and stop")
    parser.add_argument("--json", action="store_true", help="with --dry-run, print one JSON object and nothing else")


def run(given: Namespace) -> None:
    """Do what the flags ask."""
    if given.dry_run:
        return _show_settings(given)
    if given.json:
        raise UsageError("--json goes with --dry-run. For a trained run's figures, use commgscan evaluate --json.")
    values = setting_flags.settings_values(given, setting_flags.settings_file(given))
    path = api.train(given.out, resume=given.resume, **flags.where(given), **values)

    from rllib_models.storage.run_folder import RunFolder
    from tuning.reports import terminal
    from tuning.reports.run_tables import run_tables

    terminal.show(run_tables(folders.read_json(RunFolder(path).evaluation_file), evidence=False))
    print(f"Saved in {path}")


def _show_settings(given: Namespace) -> None:
    if given.resume:
        raise UsageError("--dry-run describes a new run. A saved run's values are in its settings.toml.")
    file, of_flags = setting_flags.settings_file(given), setting_flags.flag_values(given)
    of_file = file.layer_under(of_flags) if file else {}
    settings, layers = explained({"file": of_file, "flags": of_flags}, defaults_under(of_file, of_flags))
    warn_of(settings := with_sources(settings), merged(of_file, of_flags))
    values = flattened(settings.model_dump(mode="json"))
    if given.json:
        print(json.dumps({name: {"value": value, "layer": layers[name]} for name, value in values.items()}))
        return
    texts = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    width = max(map(len, texts))
    for name, text in texts.items():
        print(f"{name:{width}}  {text:24}  {layers[name]}")
