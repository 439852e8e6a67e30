"""Rewards, losses and metrics as the settings hold them."""

import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from commgscan.config import AnyCase
from commgscan.errors import UsageError
from rllib_models.config.components import TERMS, checked_name
from rllib_models.config.components.options import Option

# The terms that every run has, first and in this order. A weight of 0 turns one off.
STANDING_TERMS: dict[str, dict[str, dict[str, Any]]] = {
    "rewards": {
        "influence": {"weight": 0.01, "paid_to": "both"},
        "coverage": {"weight": 1.0, "paid_to": "speaker"},
        "length": {"weight": 0.0, "paid_to": "speaker"},
    },
    "losses": {
        "sparsity": {"weight": 0.015},
        "policy_sparsity": {"weight": 0.0},
        "imitation": {"weight": 0.0},
        "barrier": {"weight": 0.0},
    },
    "metrics": {},
}
KEYS = {"rewards": ("use", "weight", "paid_to"), "losses": ("use", "weight"), "metrics": ("use",)}
_KEYS = {
    "use": Option(str, ""),
    "weight": Option(float, 1.0),
    "paid_to": Option(Annotated[Literal["both", "speaker", "listener", "dialogue"], AnyCase], "both"),
}
_STANDING_WEIGHT = Option(Annotated[float, Field(ge=0)], 0.0)
# The keys of the metrics file and of the evaluation, which a term's own may not replace.
RESERVED = """
    area arm attributes bosdis channel_noise collisions concepts conflict_count context_independence discriminator_loss
    distinct_messages episode_steps episodes episodes_trained evaluation_episodes generation language_sample
    length_frequency_correlation lexicon mean_message_length message_dependence method metrics optimal_message_length
    pair_success posdis preset sampled_success scripted_floor seconds shuffled_success slot_information slot_swaps
    mix scene_seed seed status zero_shot_seen_before counted_concepts distinct_share lexicon_by_value
    scripted_floor_without_holdout
    speaker_agreement success success_by_clauses task_reward topsim topsim_chance topsim_chance_95 topsim_hamming
    topsim_perfect train_attention train_failures train_success train_success_alike validation_success weights_sha256
    zero_shot_attention zero_shot_by_task zero_shot_failures zero_shot_scripted_floor zero_shot_shuffled_success
    zero_shot_split zero_shot_success
    pair_return return return_area sampled_return sampled_views shuffled_return train_return
    validation_return zero_shot_return
    answer_meanings channel_erasure question_information question_information_by_round scripted_successes
    shuffled_questions_return shuffled_questions_success
"""


class Term(NamedTuple):
    """One reward, loss or metric of a run."""

    use: str
    weight: float = 1.0
    paid_to: str = "both"
    options: Any = None


def term_of(kind: str, entry: dict[str, Any]) -> Term:
    """A term from its table, in which any key but those of its kind is an option."""
    options = {key: value for key, value in entry.items() if key not in KEYS[kind]}
    return Term(**{key: entry[key] for key in KEYS[kind] if key in entry}, options=options)


def logged_name(kind: str, name: str) -> str:
    """A term's key in the metrics file."""
    return name if kind == "metrics" else f"{name}_{TERMS[kind]}"


def is_standing(kind: str, name: str, use: str) -> bool:
    """Whether a term is one of `STANDING_TERMS`, and not another that has taken its name."""
    return name in STANDING_TERMS[kind] and use == name


def checked_keys(kind: str, name: str, entry: dict[str, Any], spellings: dict[str, str]) -> dict[str, Any]:
    """The keys of a term's kind, with their defaults. `spellings` says what the user called each dotted name."""
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise UsageError(f"{kind}: a term's name is up to 64 letters, digits, hyphens and underscores; got {name!r}.")
    if logged_name(kind, name) in RESERVED.split() or (kind == "metrics" and name.endswith(("_reward", "_loss"))):
        raise UsageError(f"{logged_name(kind, name)!r} is the name of a figure that runs report. Rename {name!r}.")
    use = _KEYS["use"].typed(entry.get("use", ""), f"{kind}.{name}.use")
    if not (use or name in STANDING_TERMS[kind]):
        raise UsageError(f'{kind}.{name} needs use = "module:function".')
    try:
        use = checked_name(kind, use or name)
    except ValueError as error:
        raise UsageError(f"{kind}.{name}.use = {use!r}: {error}") from None
    options, usual = _KEYS, {}
    if is_standing(kind, name, use):
        options, usual = _KEYS | {"weight": _STANDING_WEIGHT}, STANDING_TERMS[kind][name]
    checked = {"use": use}
    for key in KEYS[kind][1:]:
        path, value = f"{kind}.{name}.{key}", entry.get(key, usual.get(key, options[key].default))
        checked[key] = options[key].typed(value, spellings.get(path, path))
    return checked
