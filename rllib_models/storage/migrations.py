"""What earlier releases stored, as today's dictionaries. Nothing outside this module knows a release by name.

Releases 0.1.0, 0.2.0 and 0.3.0 all wrote format 1, so they are told apart by their keys. migrations.json has the
defaults of each, for what holds only a user's own values, and under "added" the settings that came after 0.1.0, each
with the value that behaves as before. Those tables never change.
"""

import html
import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

from commgscan.errors import UsageError

FORMAT = 2

Values = dict[str, Any]

# The classes that folders and RLlib's checkpoints name, and that have moved: one by one, or with their whole module.
MOVED = {
    "commgscan.attributes": "commgscan.concepts.attributes",
    "rllib_models.adapters.algorithms:Reinforce": "rllib_models.rllib.old_stack.algorithm:CommAlgorithm",
    "rllib_models.adapters.algorithms:Ppo": "rllib_models.rllib.old_stack.algorithm:CommAlgorithm",
    "rllib_models.adapters.batched_sampler": "rllib_models.rllib.old_stack.batched_sampler",
    "rllib_models.adapters.build:_own_policy": "rllib_models.rllib.config:_own_policy",
    "rllib_models.adapters.callback": "rllib_models.rllib.old_stack.callback",
    "rllib_models.adapters.models": "rllib_models.rllib.old_stack.models",
    "rllib_models.adapters.policies": "rllib_models.rllib.old_stack.policies",
    "rllib_models.adapters.q_learning:QLearning": "rllib_models.rllib.old_stack.algorithm:CommAlgorithm",
    "rllib_models.adapters.turn_env": "rllib_models.rllib.turn_env",
    "rllib_models.networks.modular:ModularListener": "rllib_models.networks.listeners:ModularListener",
    "rllib_models.networks.per_action:PerActionListener": "rllib_models.networks.listeners:PerActionListener",
    "rllib_models.networks.relative:RelativeSpeaker": "rllib_models.networks.speakers:RelativeSpeaker",
    "rllib_models.networks.seq2seq:Seq2seqSpeaker": "rllib_models.networks.speakers:Seq2seqSpeaker",
    "rllib_models.networks.sequence:SequenceListener": "rllib_models.networks.listeners:SequenceListener",
    "rllib_models.rllib.algorithm": "rllib_models.rllib.old_stack.algorithm",
    "rllib_models.rllib.batched_sampler": "rllib_models.rllib.old_stack.batched_sampler",
    "rllib_models.rllib.callback": "rllib_models.rllib.old_stack.callback",
    "rllib_models.rllib.models": "rllib_models.rllib.old_stack.models",
    "rllib_models.rllib.policies": "rllib_models.rllib.old_stack.policies",
    "rllib_models.settings:Settings": "rllib_models.config.settings:Settings",
}

# Format 1 held every component's options among the settings.
_OF_THE_GRID = (
    *("rules", "split", "tasks", "weights", "grid_size", "distractors", "max_steps", "reveal_target"),
    *("object_attributes", "colors", "shapes", "relative_sizes", "obstacles", "maze", "observation", "lights_out"),
)
_OPTIONS = {
    "speaker": ("speaker_reads",),
    "listener": ("attention", "init_gain", "sub_policies"),
    "discriminator": (
        *("young_rate", "memory_priority"),
        *("discriminator_rate", "discriminator_period", "discriminator_batch", "discriminator_buffer"),
    ),
    "algorithm": (
        *("speaker_gradient", "scale_advantages", "gae_lambda", "value_weight", "listener_entropy", "speaker_entropy"),
        *("ppo_epochs", "ppo_clip", "replay_batches", "replay_updates", "target_period", "speaker_value"),
        *("exploration_share", "final_epsilon"),
    ),
}
_OF_TERMS = {
    "lambda1": "rewards.coverage.weight",
    "lambda2": "rewards.coverage.lambda2",
    "coverage_to": "rewards.coverage.paid_to",
    "lambda3": "rewards.influence.weight",
    "pseudo_messages": "rewards.influence.pseudo_messages",
    "length_cost": "rewards.length.weight",
    "sparsity": "losses.sparsity.weight",
    "policy_sparsity": "losses.policy_sparsity.weight",
}
_PATHS = _OF_TERMS | {name: f"{role}_options.{name}" for role, names in _OPTIONS.items() for name in names}
_OWN_REWARD = {"reward": "rewards.plugin.use", "reward_weight": "rewards.plugin.weight"}
# Later options, with the values that behave as format 1's runs did. Today's methods would give others.
_OLD_Q_LEARNING = {"listener_temperature": 0.0, "speaker_temperature": 0.0, "optimism": 0.0, "readout_ratio": 100.0}
_OLD_MADDPG = {"centre_symbols": False, "symbols_ratio": 1.0, "readout_ratio": 100.0, "logit_penalty": 0.0}
_OLD_MIXER = {"mixer_hears_message": True, "mixer_ratio": 1.0}
_REMOVED = (*_OWN_REWARD, "plugin_declarations")
# The settings of "added" whose defaults followed from others in a release.
_DERIVED: Values = {"0.2.0": ("speaker_reads", "attention", "speaker_value", "parallelism", "variable_length")}
_DERIVED["0.3.0"] = (*_DERIVED["0.2.0"], "validation_share")
# What a search takes for the options that it did not save.
_SEARCH_OPTIONS: Values = {"score": "success", "response_seeds": 0, "refine": False}
_SEARCH_OPTIONS |= {"seeds": 2, "finalists": 3, "finalist_seeds": 3}


def manifest(saved: Values) -> Values:
    """A folder's manifest."""
    if saved["format"] >= FORMAT:
        return saved
    migrate = {"run": _run, "search": _search, "comparison": _study, "reproduction": _study}.get(saved.get("kind", ""))
    return saved | (migrate(saved) if migrate else {}) | {"format": FORMAT}


def contents(file_name: str, saved: Any) -> Any:
    """Any other JSON file of a folder, or one line of it."""
    migrate = {"results.jsonl": _run, "trials.jsonl": _trial, "outcome.json": _outcome}.get(file_name)
    return saved | migrate(saved) if migrate else saved


def settings(saved: Mapping[str, Any]) -> Values:
    """All the settings of a run. An option that none of its components has is kept too, since a sweep may vary it."""
    if not _holds_all_of_format_1(saved):
        return dict(saved)
    values = _mirrored(_tables()["added"] | dict(saved))
    values["borrowed"] = {
        role: noted | {"worlds": list(map(_mirrored, noted["worlds"]))}
        for role, noted in values.get("borrowed", {}).items()
    }
    values |= {name: each for name, each in _undeclared(values).items() if name not in ("speaker_reads", "attention")}
    new = {
        name: _moved(each) for name, each in json.loads(json.dumps(values)).items() if name not in (*_PATHS, *_REMOVED)
    }
    new["game_options"] = {name: new.pop(name) for name in _OF_THE_GRID if name in new}
    for name, path in _PATHS.items():
        root, *term, key = path.split(".")
        table = new.setdefault(root, {})
        table = table.setdefault(term[0], {}) if term else table
        if name in values and not (term and "use" in table):  # A user's term of that name never read the setting.
            table.setdefault(key, values[name])
    new["losses"].setdefault("barrier", {"weight": 0.0})
    if values.get("algorithm") in ("iql", "vdn", "qmix"):
        new["algorithm_options"] |= _OLD_Q_LEARNING | (_OLD_MIXER if values["algorithm"] == "qmix" else {})
    if values.get("algorithm") == "maddpg":
        new["algorithm_options"] |= _OLD_MADDPG
    if values.get("method") == "literal":
        new.setdefault("listener_options", {})["policy_hears_message"] = True
    adjusted = new["rewards"].pop("plugin", {})
    if "use" in adjusted or values.get("reward"):
        new["rewards"]["plugin"] = {"use": values.get("reward"), "weight": values.get("reward_weight", 1.0)} | adjusted
    for entry in (*new["rewards"].values(), *new["losses"].values()):
        if entry.get("use") in ("influence", "listening") and "pseudo_messages" in values:
            entry.setdefault("pseudo_messages", values["pseudo_messages"])
    return new


def unpickled(fields: Mapping[str, Any]) -> Values | None:
    """The same for the fields of a `Settings` from one of RLlib's checkpoints, unless they are today's."""
    return settings(fields) if _holds_all_of_format_1(fields) else None


def is_earlier(mark: Any) -> bool:
    """Whether an RLlib config with `mark` in the place of its defaults is from a checkpoint of an earlier release."""
    return not (isinstance(mark, str) and mark.startswith("{"))


def rllib_values(values: Values, mark: Any) -> tuple[Values, Values]:
    """A user's values and the defaults under them, for a config with `mark` in the place of its defaults."""
    if not is_earlier(mark):
        return values, json.loads(mark)
    return _given(_mirrored(values)), _defaults("0.3.0" if mark else "0.2.0", values)


def settings_file(values: Values, text: str, path: Path, beside: Values | None) -> tuple[Values, Values | None]:
    """A file's values, and for a best.toml the defaults under them. `beside` is its folder's manifest, as stored."""
    if re.search(r"^# Format \d", text, re.M):
        return values, None
    if _holds_all_of_format_1(values):
        return settings(values), None
    noted = "# Saved for preset" in text
    if stated := re.search(r"^# Written by (0\.[123]\.0)", text, re.M):
        release = stated[1]
    elif beside and beside.get("kind") == "search" and beside["format"] < FORMAT:
        release = _release_of(beside.get("defaults", {})) if noted else "0.1.0"
    elif noted:
        release = _writer_of_copy(values, path)
    else:
        return values, None  # A person wrote it.
    return _given(values), _defaults(release, values)


def headings_of_unlisted_report(page: str) -> list[str] | None:
    """Before 0.3.0 a report did not list its files, but its headings give their names. None for any other page."""
    if "h1, h2, p { overflow-wrap: anywhere; }" not in page:
        return None
    return [html.unescape(heading) for heading in re.findall("<h2>(.*?)</h2>", page)]


def forward_moved_classes() -> None:
    """Let pickle find the classes of `MOVED`. RLlib reads its checkpoints itself, and offers no other hook."""
    sys.meta_path.append(_MovedModules())


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        known = any(f"{old.partition(':')[0]}.".startswith(f"{name}.") for old in MOVED)
        return ModuleSpec(name, self, is_package=True) if known else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_moved_attribute, module.__name__)


def _moved_attribute(module: str, name: str) -> Any:
    if name.startswith("__") or (path := _moved(f"{module}:{name}")) == f"{module}:{name}":
        raise AttributeError(name)
    home, _, name = path.partition(":")
    return getattr(import_module(home), name)


def _moved(value: Any) -> Any:
    """A value with today's import paths."""
    if isinstance(value, list):
        return list(map(_moved, value))
    if isinstance(value, dict):
        return {name: _moved(each) for name, each in value.items()}
    if isinstance(value, str) and (path := re.fullmatch(r"([\w.]+)[:.](\w+)", value)):
        module, name = path.groups()
        return f"{MOVED[module]}:{name}" if module in MOVED else MOVED.get(f"{module}:{name}", value)
    return value


@cache
def _tables() -> Values:
    return json.loads(files(__package__).joinpath("migrations.json").read_bytes())


def _holds_all_of_format_1(values: Mapping[str, Any]) -> bool:
    """Give or take some lines. No person's file gives so many options by their short names."""
    return len(values.keys() & _tables()["0.1.0"]["own"].keys()) > 40 and len(values.keys() & _PATHS.keys()) > 10


def _release_of(defaults: Mapping[str, Any]) -> str:
    if not defaults:
        return "0.1.0"
    return "0.3.0" if "scale_advantages" in defaults else "0.2.0"


def _writer_of_copy(values: Values, path: Path) -> str:
    """Of a best.toml away from its folder. Only 0.3.0 rounded its trials' values, and added log_every by itself."""
    second = _tables()["0.2.0"]
    only_later = _tables()["0.3.0"]["own"].keys() - second["own"].keys()
    has_tables = any(isinstance(each, dict) for each in values.values())
    if has_tables or values.keys() & only_later or values.get("method") not in second["methods"]:
        return "0.3.0"
    if any(values.get(name) == usual for name, usual in second["tuned"]["intrinsic"]["any"].items()):
        return "0.2.0"
    if not any(isinstance(each, float) and each != float(f"{each:.9g}") for each in values.values()):
        return "0.3.0"
    if "log_every" in values:
        raise UsageError(
            f"{path} does not show which release wrote it, and so which defaults it was tuned on. Use it from its "
            "search's folder, or add the line '# Written by 0.2.0' or '# Written by 0.3.0'."
        )
    return "0.2.0"


def _run(saved: Values) -> Values:
    return {"settings": settings(saved["settings"])}


def _trial(saved: Values) -> Values:
    """Format 1 kept only the mean of a trial's seeds, which stands for one run."""
    scores = [saved["score"]] if saved["status"] == "finished" else []
    return {"point": _given(saved["point"]), "scores": saved.get("scores", scores), "idle": saved.get("idle", [])}


def _outcome(saved: Values) -> Values:
    """Release 0.2.0 measured each λ's effect as the winner's score minus that at 0."""
    notes = list(saved.get("notes", ()))
    for name, effect in saved.pop("effects", {}).items():
        interval = "" if effect["low"] is None else f" (95% interval {effect['low']:+z.3f} to {effect['high']:+z.3f})"
        where = ", with coverage paid to both" if name in saved.get("idle", ()) else ""
        change = f"changes the score by {effect['value']:+z.3f}{interval}"
        notes.append(f"Against 0{where}, {name} = {effect['at']:.3g} {change}.")
    if test := saved["test"]:
        saved["test"] = {"measure": "zero_shot_success"} | test
    if "no_verdict" in saved:
        return {}
    # Format 1 judged each value alone, by a rule that took noise for an effect. Only its figures stand.
    responses = {name: each | {"label": name, "verdict": None} for name, each in saved.get("responses", {}).items()}
    controls = {
        name: each | {"label": name, "setting": name.partition("_")[0]}
        for name, each in saved.get("controls", {}).items()
    }
    reason = "This search judged each value alone, and fitted no model." if responses else None
    return (
        {"idle": [], "failed_responses": 0}
        | saved
        | {"responses": responses, "controls": controls, "no_verdict": reason, "notes": notes}
    )


def _search(saved: Values) -> Values:
    values, options, pinned = saved["values"], dict(saved["options"]), saved.get("defaults", {})
    release = _release_of(pinned)
    if "response_seeds" not in options:
        options = _SEARCH_OPTIONS | ({} if options.get("grid") else {"trials": 12}) | options
    if release == "0.1.0":  # It searched λ2 without also varying who is paid.
        if "coverage_to" not in options.get("ranges", {}):
            values = {"coverage_to": _released_values(release, values)["coverage_to"]} | values
        defaults = _defaults(release, values)
    else:
        defaults = _layers(release, _tables()["added"] | pinned, values)
    options["ranges"] = _given(options.get("ranges", {}))
    if _is_numeral(values):
        values = values | {"validation": "mirror"}
    return {"values": _given(values), "options": options, "defaults": defaults}


def _study(saved: Values) -> Values:
    arms = {}
    for label, arm in saved["arms"].items():
        tuning = arm.get("tuning")
        if tuning:
            tuning = tuning | _search(tuning) | ({"best": _given(tuning["best"])} if "best" in tuning else {})
        names = {"chosen": arm.get("chosen", saved["values"]), "swept": arm.get("swept", ())}
        renamed = {key: list(_given(dict.fromkeys(each, True))) for key, each in names.items()}
        arms[label] = arm | _run(arm) | renamed | {"tuning": tuning}
    return {"values": _given(saved["values"]), "arms": arms}


def _is_numeral(values: Mapping[str, Any]) -> bool:
    return str(values.get("split", values.get("preset"))).strip().lower().endswith("numeral")


def _mirrored(values: Values) -> Values:
    """In format 1, the numeral split's validation was its mirror image."""
    return values | {"validation": "mirror"} if values.get("validation") and _is_numeral(values) else values


def _given(values: Mapping[str, Any]) -> Values:
    """Values, ranges or a trial's point, as a user spelt them. Where both were there, a path beat its short name."""
    new = {name: _moved(each) for name, each in values.items() if name not in _REMOVED}
    for name, path in _PATHS.items():
        if path in new and (name in new or name in _OF_TERMS):
            new[name] = new.pop(path)
    if values.get("reward") or "reward_weight" in values:
        new |= {path: values[name] for name, path in _OWN_REWARD.items() if name in values}
    return new


def _defaults(release: str, values: Mapping[str, Any]) -> Values:
    return _layers(release, _released_values(release, values), values)


def _released_values(release: str, values: Mapping[str, Any]) -> Values:
    """All that a release put under a user's values, by the names and the rules that it had."""
    tables, given = _tables()[release], {name: str(each).strip().lower() for name, each in values.items()}
    preset, method = given.get("preset", "walk"), given.get("method", "intrinsic")
    if preset not in tables["presets"] or method not in tables["methods"]:
        raise UsageError(f"Release {release} had no method {method!r} on the preset {preset!r}.")
    found = _tables()["added"] | tables["own"]
    if release == "0.1.0":
        return found | tables["presets"][preset] | tables["methods"][method]
    found = {name: each for name, each in found.items() if name not in _DERIVED[release]}
    found |= tables.get("under_methods", {}).get(method, {}) | tables["presets"][preset]
    if budget := tables.get("budgets", {}).get(method, {}).get(preset):
        found["episodes"] = budget
    found |= tables["observation"].get(given.get("observation"), {})
    sequences = given["split"] == "sequence" if "split" in given else preset == "strict-sequence"
    if sequences or release == "0.2.0":
        found |= tables["clause_reader"].get(given.get("clause_reader"), {})
    if given.get("variable_length") in ("true", "1", "yes", "on") and not sequences:
        found["listener"] = "sequence"
    if float(given.get("withheld_share", 0)) and preset not in ("strict-wide", "strict-large"):
        found |= (tables.get("unscaled", {}) if method == "aligned" else {}) | tables["withheld_share"]
    found |= tables["methods"][method]
    tuned = tables["tuned"].get(method, {})
    tuned = tuned.get("any", {}) | tuned.get(preset, {})
    if release == "0.3.0":  # It left out what was tuned for another speaker, or for another value of the speaker.
        run = found | given
        reads = run.get("speaker_reads", "all") if re.search("lstm", run["speaker"]) else "last"
        if reads != found.get("speaker_reads", "all"):
            tuned.pop("speaker_rate", None)
        if given.get("speaker_value") == "no-op" and method != "maddpg":
            tuned.pop("algorithm_options.td_lambda", None)
    return found | tuned | _of_sources(values)


def _of_sources(values: Mapping[str, Any]) -> Values:
    """An agent from another run kept its form."""
    kept = {}
    for role, name, older in (("speaker", "speaker_reads", "last"), ("listener", "attention", "dot")):
        with suppress(OSError, ValueError, LookupError, TypeError):  # It is reported when it is opened.
            folder = Path(values.get(f"frozen_{role}") or values["init_from"])
            saved = settings(json.loads((folder / "commgscan.json").read_bytes())["settings"])
            if saved[f"{role}_options"][name] == older:
                kept[name] = older
    return kept


def _undeclared(values: Mapping[str, Any]) -> Values:
    """Before 0.3.0, an agent that was given by its import path got nothing that its class declares."""
    agents = {role: str(values.get(role, "")) for role in ("speaker", "listener")}
    by_path = [] if values.get("plugin_declarations") else [role for role in agents if re.search("[:.]", agents[role])]
    found: Values = {"sparsity": 0.0} if by_path and "modular" not in agents.values() else {}
    if "speaker" in by_path:
        found["speaker_reads"] = "last"
    if "listener" in by_path:
        found |= {"attention": "dot", "sub_policies": []}
    return found


def _layers(release: str, defaults: Values, values: Mapping[str, Any]) -> Values:
    """A release's defaults in the form of `Defaults.saved`. Only a preset's or a method's outrank a component's."""
    own = _tables()[release]["own"]
    defaults = defaults | _undeclared(defaults | dict(values))
    layers: dict[str, Values] = {"own": {}, "method": {}}
    for name, value in defaults.items():
        if value in (None, {}) or name in _REMOVED:
            continue
        layer = layers["own" if name in own and value == own[name] else "method"]
        path = _PATHS.get(name, name)
        if path.partition(".")[0].endswith("_options"):
            role, _, option = path.partition("_options.")
            layer.setdefault("for", {}).setdefault(role, {}).setdefault("any", {})[option] = value
        elif name == "pseudo_messages":
            layer.setdefault("for", {}).update(
                rewards={"influence": {name: value}}, losses={"listening": {name: value}}
            )
        else:
            layer[name] = value
    layers["own"].setdefault("for", {}).setdefault("algorithm", {})["qmix"] = dict(_OLD_MIXER)
    labels = {name: str(values.get(name, own[name])).strip().lower() for name in ("preset", "method")}
    return labels | {"layers": layers}
