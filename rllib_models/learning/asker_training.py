"""How fast any asker learns."""

from typing import Annotated

from pydantic import Field

from rllib_models.config.components.options import inheritable
from rllib_models.networks.agents import Agents


class AskerTraining:
    """Its options join those of the run's asker."""

    @inheritable("asker")
    def __init__(
        self,
        agents: Agents,
        asker_rate: Annotated[float, Field(gt=0, le=1, description="Adam's rate for the asker")] = 0.003,
        asker_entropy: Annotated[float, Field(ge=0, description="entropy bonus of the asker, at the start")] = 0.05,
    ) -> None:
        self.rate, self.entropy = asker_rate, asker_entropy
