"""What each JSON file of a folder must hold. Further keys are allowed, so that files can grow."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from rllib_models.config.labels import is_resolved
from rllib_models.config.settings import Settings, restored


def _saved_settings(values: dict[str, Any]) -> Any:
    if not is_resolved(values):
        raise ValueError("most of them are missing")
    return restored(values)


def _inside(folder: str) -> str:
    if PurePath(folder).is_absolute() or ".." in PurePath(folder).parts:
        raise ValueError("it leads out of this folder")
    return folder


def _even(curves: dict[str, list]) -> dict[str, list]:
    if not {"episodes", "seconds", "train_success"} <= curves.keys() or len(set(map(len, curves.values()))) > 1:
        raise ValueError("a curve is missing or cut short")
    return curves


_Settings = Annotated[dict[str, Any], AfterValidator(_saved_settings)]


class Schema(BaseModel):
    """A JSON object."""

    model_config = ConfigDict(strict=True, defer_build=True)

    @classmethod
    def fault(cls, contents: Any) -> str | None:
        """The first way in which `contents` depart from this schema."""
        try:
            cls.model_validate(contents)
        except ValidationError as error:
            first = error.errors()[0]
            reason = "not a JSON object" if first["type"] == "model_type" else first["msg"]
            return ": ".join(filter(None, (".".join(map(str, first["loc"])), reason.removeprefix("Value error, "))))
        return None


class Manifest(Schema):
    """What every format's manifest has."""

    format: int
    env_version: int = 0


class _Run(Schema):
    settings: _Settings


class _Defaults(Schema):
    model_config = ConfigDict(extra="forbid")

    preset: str
    method: str
    layers: dict[str, dict[str, Any]]


class _Search(Schema):
    values: dict[str, Any]
    options: dict[str, Any]
    defaults: _Defaults


class _Options(Schema):
    trials: int
    ranges: dict[str, Any]


class _Tuning(Schema):
    values: dict[str, Any]
    options: _Options
    defaults: _Defaults
    given_ranges: list[str] = []
    best: dict[str, Any] = {}
    score: float | None = None


class _Arm(_Run):
    tuning: _Tuning | None = None
    seeds: int = Field(ge=1)
    chosen: list[str] = []
    name: str = ""
    swept: list[str] = []

    @model_validator(mode="after")
    def _swept_are_settings(self) -> Self:
        for name in self.swept:
            if cast(Settings, self.settings).value(name) is None:
                raise ValueError(f"swept: {name!r} is no setting")
        return self


class _Study(Schema):
    values: dict[str, Any]
    arms: dict[str, _Arm] = Field(min_length=1)
    threshold: float = 0
    crossplay: bool = False
    reference: str = ""


class _Record(Schema):
    episodes: int
    train_success: float | None  # None in a game that cannot be solved.
    topsim: float | None


class _Scores(Schema):
    train_success: float | None
    zero_shot_success: float | None
    zero_shot_by_task: dict[str, float]
    shuffled_success: float | None
    scripted_floor: float | None
    concepts: int
    distinct_messages: float | None  # A mean, in a population.
    topsim: float | None
    topsim_hamming: float | None


class _Evaluation(_Scores):
    weights_sha256: str
    episodes_trained: int
    evaluation_episodes: int
    zero_shot_split: str | None
    attributes: list[str]
    lexicon: dict[str, list[float]] = Field(min_length=1)
    slot_information: list[list[float]] | None
    message_dependence: float
    topsim_perfect: float | None
    topsim_chance_95: float | None
    posdis: float | None
    bosdis: float | None


class _Result(_Run):
    status: Literal["finished", "diverged", "crashed"]
    error: str | None
    folder: Annotated[str, AfterValidator(_inside)] = ""
    curves: Annotated[dict[str, list[float | None]], AfterValidator(_even)] = {}
    evaluation: _Scores = Field(None)  # type: ignore[assignment]

    @model_validator(mode="after")
    def _scored(self) -> Self:
        only_scored = getattr(self.settings, "validation", False) and not self.folder
        if self.status == "finished" and not (self.curves and (self.evaluation or only_scored)):
            raise ValueError("a finished run needs curves and an evaluation")
        return self


class _Finalist(Schema):
    number: int
    role: str
    point: dict[str, Any]
    status: Literal["finished", "stopped", "diverged", "crashed", "invalid"]
    objective: float
    score: float | None = None
    collapsed: bool | None = None

    @model_validator(mode="after")
    def _scored(self) -> Self:
        if self.status in ("finished", "stopped") and (self.collapsed is None or "score" not in self.model_fields_set):
            raise ValueError(f"a {self.status} trial needs score and collapsed")
        return self


class _Trial(_Finalist):
    rungs: dict[str, float]
    scores: list[float | None]
    error: str | None


class _Test(Schema):
    model_config = ConfigDict(extra="allow")

    measure: str  # The key that has each seed's score.
    failed: int
    value: float
    low: float | None
    high: float | None

    @model_validator(mode="after")
    def _scored(self) -> Self:
        scores = (self.model_extra or {}).get(self.measure)
        if not (isinstance(scores, list) and scores and all(type(each) in (int, float) for each in scores)):
            raise ValueError(f"{self.measure} must be a list of numbers")
        return self


class _Response(Schema):
    values: list[Any] = Field(min_length=1)
    mean: list[float]
    low: list[float | None]
    high: list[float | None]
    good: list[Any] = Field(min_length=2, max_length=2)
    scores: list[list[float]]
    label: str
    verdict: Literal["matters", "no effect", "unclear"] | None = None

    @model_validator(mode="after")
    def _even(self) -> Self:
        if {len(self.mean), len(self.low), len(self.high), len(self.scores)} != {len(self.values)}:
            raise ValueError("its lists differ in length")
        return self


class _Outcome(Schema):
    responses: dict[str, _Response] = {}
    controls: dict[str, _Response] = {}
    finalists: list[_Finalist]
    winner: _Finalist
    test: _Test | None


KINDS: dict[str, type[Schema]] = {"run": _Run, "search": _Search, "comparison": _Study, "reproduction": _Study}
# For a JSON Lines file, the schema of each line.
FILES: dict[str, type[Schema]] = {
    "metrics.jsonl": _Record,
    "evaluation.json": _Evaluation,
    "results.jsonl": _Result,
    "trials.jsonl": _Trial,
    "outcome.json": _Outcome,
}
