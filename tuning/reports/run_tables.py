"""One run's evaluation as tables."""

from typing import Any

from commgscan.instructions import parse
from commgscan.vocabulary import COLORS, SHAPES
from tuning.reports.tables import Table

Evaluation = dict[str, Any]


def run_tables(evaluation: Evaluation, evidence: bool) -> list[Table]:
    """The lexicon, the language and the success; with `evidence`, also swaps, information and failures."""
    extra = [_swaps(evaluation), _information(evaluation), _failures(evaluation)] if evidence else []
    return [_lexicon(evaluation), *filter(None, extra), _language(evaluation), _success(evaluation)]


def message_text(message: list[Any]) -> str:
    """A message's symbols or numbers, with spaces between."""
    return " ".join(f"{symbol:+.2f}" if isinstance(symbol, float) else str(symbol) for symbol in message)


def _success(evaluation: Evaluation) -> Table:
    zero_shot = f"zero-shot, {evaluation['zero_shot_split']} split"
    rows = [
        ["training concepts", evaluation["train_success"]],
        ["  with messages shuffled", evaluation["shuffled_success"]],
        ["  a script with no message", evaluation["scripted_floor"]],
        [zero_shot, evaluation["zero_shot_success"]],
        *([f"  {task}", rate] for task, rate in evaluation["zero_shot_by_task"].items()),
    ]
    note = "Greedy, on {evaluation_episodes:,} scenes each, after {episodes_trained:,} episodes.".format(**evaluation)
    return Table("Success", ["on", "success"], rows, note)


def _language(evaluation: Evaluation) -> Table:
    names = {
        "concepts": "concepts",
        "distinct_messages": "distinct messages",
        "topsim": "topsim",
        "topsim_perfect": "  of the perfect speaker",
        "topsim_chance_95": "  by chance, 95th percentile",
        "topsim_hamming": "topsim, Hamming",
        "posdis": "posdis",
        "bosdis": "bosdis",
        "message_dependence": "listener's dependence on the message, nats",
    }
    return Table("Language", ["measure", "value"], [[name, evaluation[key]] for key, name in names.items()])


def _lexicon(evaluation: Evaluation) -> Table:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for instruction, message in evaluation["lexicon"].items():
        concept = parse(instruction, len(COLORS), len(SHAPES))
        adjectives = " ".join(filter(None, (concept.size, concept.color)))
        rows.setdefault((concept.task, adjectives), {})[concept.shape] = message_text(message)
    by_task = sorted(rows, key=lambda key: key[0])
    return Table("Lexicon", ["task", "colour", *rows[by_task[0]]], [[*key, *rows[key].values()] for key in by_task])


def _swaps(evaluation: Evaluation) -> Table | None:
    rows = [[attribute, *rates] for attribute, rates in evaluation["slot_swaps"].items() if rates]
    if not rows:
        return None
    header = ["wrong attribute", "none", *(f"slot {slot}" for slot in range(1, len(rows[0]) - 1))]
    return Table(
        "Slot swaps", header, rows, "Success on a message that is wrong in one attribute, with one slot put right."
    )


def _information(evaluation: Evaluation) -> Table | None:
    if not evaluation["slot_information"]:
        return None
    rows = [[position, *bits] for position, bits in enumerate(evaluation["slot_information"], start=1)]
    return Table("Mutual information", ["position", *evaluation["attributes"]], rows, "In bits, over all concepts.")


def _failures(evaluation: Evaluation) -> Table:
    trained, held_out = evaluation["train_failures"], evaluation["zero_shot_failures"]
    rows = [[kind.replace("_", " "), trained[kind], held_out[kind]] for kind in trained]
    return Table("Failures", ["kind", "training", "zero-shot"], rows, "As shares of all episodes.")
