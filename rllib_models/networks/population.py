"""Several networks in the place of one. They wrap unchanged agents, so nothing that calls one has to branch."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from torch import Tensor, nn

from rllib_models.runtime.streams import stream


class Group(nn.Module):
    """Networks of one kind."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)


class Population(Group):
    """Speakers, or listeners, of which one plays at a time."""

    playing = 0

    def forward(self, *inputs: Tensor) -> Any:
        """The outputs of the member that is playing."""
        return self.members[self.playing](*inputs)


def members_of(network: nn.Module) -> list[nn.Module]:
    """The members of a group, or else the one network."""
    return list(network.members) if isinstance(network, Group) else [network]


def playing(network: nn.Module) -> Any:
    """The member of a population that is playing, or else the one network."""
    return network.members[network.playing] if isinstance(network, Population) else network


def sitting_out(network: nn.Module) -> list[nn.Module]:
    """The members of any populations directly inside `network` that are not playing."""
    groups = (child for child in network.children() if isinstance(child, Population))
    return [member for group in groups for member in group.members if member is not playing(group)]


def sampled_pairs(speakers: int, listeners: int, most: int, seed: int) -> list[tuple[int, int]]:
    """All pairs in order, or if there are more than `most` a seeded sample that has the first pair and every member."""
    if speakers * listeners <= most:
        return list(product(range(speakers), range(listeners)))
    rng = stream(seed, "scored pairs")
    few, many = ([0, *(1 + rng.permutation(count - 1)).tolist()] for count in sorted((speakers, listeners)))
    # Whole diagonals of the shuffled table, so that each member plays about equally often.
    pairs = [(few[(at + shift) % len(few)], each) for shift in range(len(few)) for at, each in enumerate(many)][:most]
    return sorted(pairs if speakers <= listeners else [pair[::-1] for pair in pairs])
