"""Rewards, losses and metrics as the settings hold them."""

import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, field_validator

from commgscan.config import AnyCase, Config
from commgscan.errors import UsageError, validated
from rllib_models.config.components import TERMS, checked_name

# The settings that stand for the keys of the built-in terms, which come first and in this order.
FLAT_TERMS: dict[str, dict[str, dict[str, str]]] = {
    "rewards": {
        "influence": {"weight": "lambda3"},
        "plugin": {"weight": "reward_weight"},
        "coverage": {"weight": "lambda1", "paid_to": "coverage_to"},
        "length": {"weight": "length_cost"},
    },
    "losses": {"sparsity": {"weight": "sparsity"}, "policy_sparsity": {"weight": "policy_sparsity"}},
    "metrics": {},
}
KEYS = {"rewards": ("use", "weight", "paid_to"), "losses": ("use", "weight"), "metrics": ("use",)}
# The keys of the metrics file and of the evaluation, which a term's own may not replace.
RESERVED = """
    area arm attributes bosdis channel_noise collisions concepts conflict_count context_independence discriminator_loss
    distinct_messages episode_steps episodes episodes_trained evaluation_episodes generation language_sample
    length_frequency_correlation lexicon mean_message_length message_dependence method metrics optimal_message_length
    pair_success posdis preset sampled_success scripted_floor seconds shuffled_success slot_information slot_swaps
    mix seed status zero_shot_seen_before counted_concepts distinct_share lexicon_by_value
    scripted_floor_without_holdout
    speaker_agreement success success_by_clauses task_reward topsim topsim_chance topsim_chance_95 topsim_hamming
    topsim_perfect train_attention train_failures train_success train_success_alike validation_success weights_sha256
    zero_shot_attention zero_shot_by_task zero_shot_failures zero_shot_scripted_floor zero_shot_shuffled_success
    zero_shot_split zero_shot_success
"""


class Term(NamedTuple):
    """One reward, loss or metric of a run."""

    use: str
    weight: float = 1.0
    paid_to: str = "both"
    options: Any = None


class _Entry(Config):
    model_config = ConfigDict(extra="allow")

    use: str = ""
    weight: float = 1.0
    paid_to: Annotated[Literal["both", "speaker", "listener"], AnyCase] = "both"

    @field_validator("weight", mode="before")
    @classmethod
    def _reject_booleans(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError("give a number")
        return value


def term_of(kind: str, entry: dict[str, Any]) -> Term:
    """A term from its table, in which any key but those of its kind is an option."""
    options = {key: value for key, value in entry.items() if key not in KEYS[kind]}
    return Term(**{key: entry[key] for key in KEYS[kind] if key in entry}, options=options)


def logged_name(kind: str, name: str) -> str:
    """A term's key in the metrics file."""
    return name if kind == "metrics" else f"{name}_{TERMS[kind]}"


def checked_entry(kind: str, name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """A term's table with its own keys checked. With no `use`, it adjusts the built-in term of its name."""
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise ValueError(f"a term's name is up to 64 letters, digits, hyphens and underscores; got {name!r}")
    if logged_name(kind, name) in RESERVED.split() or (kind == "metrics" and name.endswith(("_reward", "_loss"))):
        raise ValueError(f"{logged_name(kind, name)!r} is the name of a figure that runs report. Rename {name!r}")
    try:
        checked = validated(_Entry, {key: entry[key] for key in KEYS[kind] if key in entry}).model_dump()
    except UsageError as error:
        raise ValueError(f"{name}.{error}") from None
    if "use" not in entry and name in FLAT_TERMS[kind]:
        return {key: checked[key] if key in KEYS[kind] else value for key, value in entry.items()}
    if not checked["use"]:
        raise ValueError(f'{name} needs use = "module:function"')
    return entry | {key: checked[key] for key in KEYS[kind]} | {"use": checked_name(kind, checked["use"])}
