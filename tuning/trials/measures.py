"""What a game's runs are judged by: success, or return if it cannot be solved; on its holdout, if it has one."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Measures(NamedTuple):
    """The keys of an evaluation for some runs, and what to call them."""

    kind: str = "success"
    has_holdout: bool = True
    has_attributes: bool = True

    @property
    def topsims(self) -> dict[str, str]:
        """Each topsim's key and name. With no attributes, meanings are as far apart as the speaker's views."""
        suffix = "" if self.has_attributes else " of views"
        return {"topsim_hamming": f"Hamming topsim{suffix}", "topsim": f"edit topsim{suffix}"}

    @property
    def is_success(self) -> bool:
        """Whether the figures are rates, for which a threshold has a meaning."""
        return self.kind == "success"

    @property
    def train(self) -> str:
        """The key of the figure on training concepts."""
        return f"train_{self.kind}"

    @property
    def shuffled(self) -> str:
        """That of the figure with messages shuffled."""
        return f"shuffled_{self.kind}"

    @property
    def columns(self) -> dict[str, str]:
        """The keys of the training figure and of any zero-shot one, each with a short heading."""
        suffix = "" if self.is_success else " return"
        held_out = {f"zero_shot_{self.kind}": f"zero-shot{suffix}"} if self.has_holdout else {}
        return {self.train: f"training{suffix}"} | held_out

    @property
    def main(self) -> str:
        """The key that runs are ranked by."""
        return list(self.columns)[-1]

    @property
    def title(self) -> str:
        """That figure, in words."""
        return f"{'zero-shot' if self.has_holdout else 'training'} {self.kind}"


def measures_of(evaluations: Iterable[Mapping[str, Any]]) -> Measures:
    """Those that all of the evaluations have."""
    evaluations = list(evaluations)
    kind = "success" if all(each["train_success"] is not None for each in evaluations) else "return"
    has_holdout = all(each.get(f"zero_shot_{kind}") is not None for each in evaluations)
    return Measures(kind, has_holdout, not evaluations or any(each.get("attributes", True) for each in evaluations))


def worst_return(evaluations: Iterable[Mapping[str, Any]]) -> float:
    """What a failed run counts as, where there is no 0 success to give it: the lowest return that any run has."""
    keys = ("train_return", "zero_shot_return", "shuffled_return")
    return min((value for each in evaluations for key in keys if (value := each.get(key)) is not None), default=0.0)
