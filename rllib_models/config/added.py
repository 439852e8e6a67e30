"""Each setting added since 0.1.0, with the value that behaves as that release did."""

from typing import Any

from rllib_models.config.components.tables import TABLES

ADDED_SETTINGS: dict[str, Any] = {
    "speaker_model": "",
    "listener_model": "",
    "speaker_reads": "last",
    "attention": "dot",
    "policy_sparsity": 0.0,
    "speaker_value": "no-op",
    "init_from": "",
    "frozen_listener": "",
    "parallelism": "lockstep",
    "concept_frequencies": "even",
    "variable_length": False,
    "length_cost": 0.0,
    "speakers": 1,
    "listeners": 1,
    "discriminators": 1,
    "reset": "none",
    "withheld_share": 0.0,
    "plugin_declarations": False,
    "scale_advantages": False,
    "adam_beta1": 0.9,
    "adam_beta2": 0.999,
    "init_gain": 1.0,
    "borrowed": {},
    "object_attributes": {},
    "validation_share": 0.0,
    "scored_pairs": 256,
    **{name: {} for name in TABLES},
    # These do nothing with the values above.
    "ranking_seed": 0,
    "withheld_seed": 0,
    "clause_reader": "chunk",
    "young_rate": 7.0,
    "memory_priority": 0.0,
    "reset_period": 100,
    "reset_staggered": False,
    "reset_share": 0.7,
    "imitation_steps": 30,
    "imitation_batch": 32,
}
