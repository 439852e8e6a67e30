"""The one settings model: it is the TOML file, the flags and the saved record of a run."""

import math
from typing import Any, ClassVar, Self

from pydantic import field_validator, model_validator

from rllib_models.config.added import ADDED_SETTINGS
from rllib_models.config.assembly import Assembly
from rllib_models.config.borrowed import borrowed_now
from rllib_models.config.checks import check_together
from rllib_models.config.components import TERMS, checked_name
from rllib_models.config.components.layering import with_components
from rllib_models.config.components.tables import PLUGIN_SETTINGS, nested
from rllib_models.config.components.terms import checked_entry
from rllib_models.config.fields import MAX_EPISODES as MAX_EPISODES
from rllib_models.config.fields import AgentSettings as AgentSettings
from rllib_models.config.fields import LearningSettings as LearningSettings
from rllib_models.config.fields import ResetSettings as ResetSettings
from rllib_models.config.fields import RewardSettings as RewardSettings
from rllib_models.config.fields import RunSettings as RunSettings
from rllib_models.config.paths import user_path
from rllib_models.config.plugins import is_import_path, packed, unpack

SAVED = "saved"  # The context in which a folder's settings are validated.
PATH_SETTINGS = ("init_from", "frozen_speaker", "frozen_listener", "plugin_folder")
_LARGE_BATCH = 1024


class Settings(Assembly):
    """Everything about a run. `resolve` builds it from a preset, a method and overrides."""

    usual_observation: ClassVar[str] = "objects"
    draws_force: ClassVar[bool] = True

    @field_validator("*", mode="before")
    @classmethod
    def _reject_booleans(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError("this setting does not take true or false")
        return value

    @field_validator(*PLUGIN_SETTINGS)
    @classmethod
    def _built_in_or_plugin(cls, name: str, info: Any) -> str:
        return checked_name(info.field_name, name)

    @field_validator(*TERMS)
    @classmethod
    def _checked_terms(cls, terms: dict[str, dict[str, Any]], info: Any) -> dict[str, dict[str, Any]]:
        return {name: checked_entry(info.field_name, name, entry) for name, entry in sorted(terms.items())}

    @field_validator(*PATH_SETTINGS)
    @classmethod
    def _from_any_folder(cls, path: str) -> str:
        return path and str(user_path(path, saved=True))

    @model_validator(mode="wrap")
    @classmethod
    def _resolved(cls, values: Any, handler: Any, info: Any) -> Self:
        if not isinstance(values, dict):
            return handler(values)
        values = nested(values)
        settings = handler(values)
        if not (is_import_path(settings.speaker) or is_import_path(settings.listener)):
            settings.__dict__["plugin_declarations"] = values["plugin_declarations"] = True
        if info.context == SAVED:  # A folder may come from anyone, so reading its settings imports no component.
            for name in (name for name, value in settings if value is None):
                raise ValueError(f"{name} is missing.")
            return settings
        settings._derive()
        settings = handler(with_components(settings, values))
        settings._derive()
        check_together(settings)
        settings.__dict__["borrowed"] = borrowed_now(settings)
        return settings

    def __hash__(self) -> int:
        return hash(tuple(value for value in self.__dict__.values() if not isinstance(value, dict)))

    def __getstate__(self) -> dict[str, Any]:
        # Trials and workers get their settings by cloudpickle, which can carry a notebook's classes along.
        return super().__getstate__() | {"plugins": packed(self.plugins, self.plugin_folder)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpack(*state.get("plugins", ({}, [])))
        # RLlib's checkpoints hold older settings.
        super().__setstate__(state | {"__dict__": ADDED_SETTINGS | state["__dict__"]})

    def _derive(self) -> None:
        self._fill(plugin_folder=str(user_path(".", saved=True)) if self.plugins else "")
        self._fill(speaker_gradient="score", speaker_reads="last", attention="dot", speaker_value="no-op")
        self._fill(discriminator="slot" if self.has_slot_for_each_attribute else "mlp", anneal_episodes=self.episodes)
        # Q-regression needs a lower learning rate.
        joint, slower = self.algorithm_entry.joint_loss, 0.0001 if self.algorithm_entry.q_learning else 0.001
        self._fill(speaker_rate=slower if self.speaker_reads == "all" else 0.01)
        # A strong coverage reward fixes the first code that it finds, unless the speaker explores in proportion.
        self._fill(speaker_entropy=round(0.02 + 0.4 * self.lambda1, 6))
        self._fill(lambda2=round(math.log(self.space.count), 2))
        self._fill(parallelism="gradients" if joint and self.batch_episodes >= _LARGE_BATCH else "overlap")
