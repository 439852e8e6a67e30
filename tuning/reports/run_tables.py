"""One run's evaluation as tables."""

from typing import Any

from commgscan.concepts.instructions import parse
from commgscan.concepts.vocabulary import COLORS, SHAPES
from commgscan.errors import UsageError
from rllib_models.storage.borrowed import seen_text
from tuning.reports.tables import Table
from tuning.trials.measures import measures_of

Evaluation = dict[str, Any]

_HIGH_SCRIPT_SUCCESS = 0.8
_MOST_LISTED = 80


def run_tables(evaluation: Evaluation, evidence: bool) -> list[Table]:
    """The lexicon, the language and the success; with `evidence`, also swaps, information and failures."""
    extra = [_swaps(evaluation), _information(evaluation), _failures(evaluation)] if evidence else []
    own = [[name, evaluation[name]] for name in evaluation.get("metrics", ())]
    if own:
        extra.append(Table("Your metrics", ["metric", "value"], own, "On greedy episodes of training concepts."))
    return [_lexicon(evaluation), *filter(None, extra), _language(evaluation), _success(evaluation)]


def run_outcome(evaluation: Evaluation) -> str:
    """What a run came to, in a sentence."""
    measures = measures_of([evaluation])
    text = "After {episodes_trained:,} episodes on {preset}, {method} "
    if measures.is_success:
        text += "solves {train_success:.1%} of training scenes ({shuffled_success:.1%} with messages shuffled)"
    else:
        text += "has a return of {train_return:.2f} ({shuffled_return:.2f} with messages shuffled)"
    if measures.has_holdout:
        text += " and {zero_shot_success:.1%}" if measures.is_success else " and of {zero_shot_return:.2f}"
        text += " on the {zero_shot_split} split"
    if evaluation["distinct_messages"] is not None:
        text += ", with {distinct_messages:g} distinct message" + ("s" if evaluation["distinct_messages"] > 1 else "")
        text += " for a sample of" if "language_sample" in evaluation else " for"
        text += f" {scored_count(evaluation)} concepts"
    return text.format(**evaluation) + "." + _seen(evaluation)


def scored_count(evaluation: Evaluation) -> int:
    """How many instructions the language metrics cover."""
    return evaluation.get("language_sample", {}).get("instructions", evaluation["concepts"])


def _seen(evaluation: Evaluation) -> str:
    return f" {seen_text(share)}" if (share := evaluation.get("zero_shot_seen_before")) else ""


def message_text(message: list[Any]) -> str:
    """A message's symbols or numbers, with spaces between."""
    return " ".join(f"{symbol:+.2f}" if isinstance(symbol, float) else str(symbol) for symbol in message) or "(empty)"


def _success(evaluation: Evaluation) -> Table:
    by_task = evaluation["zero_shot_by_task"]
    tasks = [task for task in by_task if "(" not in task]  # The others are one object's share of a task.
    alike, blind = evaluation.get("train_success_alike"), evaluation.get("scripted_floor_without_holdout")
    measures, floor, on_grid = measures_of([evaluation]), evaluation["scripted_floor"], "train_failures" in evaluation
    # On the grid the two are the same.
    kinds = [measures.kind, "return"] if measures.is_success and not on_grid else [measures.kind]

    def figures(name: str) -> list[float]:
        return [evaluation[f"{name}_{kind}"] for kind in kinds]

    blanks = [None] * (len(kinds) - 1)
    script = "it tries each likely object in turn" if on_grid else "what can be solved without listening"
    rows: list[list] = [
        ["training concepts", *figures("train"), "instructions that were trained on"],
        *([] if alike is None else [["  each as often as any other", alike, *blanks, "not at their frequencies"]]),
        ["  with messages shuffled", *figures("shuffled"), "what the listener manages on a wrong message"],
        *(
            []
            if "question_information" not in evaluation
            else [["  with questions shuffled", *figures("shuffled_questions"), "each episode is asked another's"]]
        ),
        *(
            [f"  a script that {name}", rate, *blanks, ""]
            for name, rate in evaluation.get("scripted_successes", {}).items()
        ),
        *([] if floor is None else [["  a script with no message", floor, *blanks, script]]),
        *([] if blind is None else [["  one that does not know the holdout", blind, "it rules out no object"]]),
    ]
    if measures.has_holdout:
        meaning = _seen(evaluation).strip() or "never trained on"
        rows.append([f"zero-shot, {evaluation['zero_shot_split']} split", *figures("zero_shot"), meaning])
        rows += [[f"  {task}", rate, ""] for task, rate in by_task.items() if [task] != tasks]
    if by_clauses := evaluation.get("success_by_clauses"):
        rows += [
            ["  with messages shuffled", evaluation["zero_shot_shuffled_success"], ""],
            ["  a script with no message", evaluation["zero_shot_scripted_floor"], ""],
            *([f"{count} clauses", rate, "longer still"] for count, rate in list(by_clauses.items())[3 + len(tasks) :]),
        ]
    note = "Greedy, on {evaluation_episodes:,} scenes each, after {episodes_trained:,} episodes.".format(**evaluation)
    if noise := evaluation.get("channel_noise"):
        note += f" The channel's noise is {noise:g}."
    if erasure := evaluation.get("channel_erasure"):
        note += f" The channel erases {erasure:g} of the symbols."
    if by_pair := evaluation.get(f"pair_{measures.kind}"):
        pairs = [rate is not None for row in by_pair for rate in row]
        note += f" Rates are means over {sum(pairs)} of the population's {len(pairs)} pairs."
        note += " The lexicon and the evidence are the first pair's."
    if (floor or 0) > _HIGH_SCRIPT_SUCCESS:
        note += " The script scores so high that success says little: go by the lexicon and the shuffled rate."
    return Table(measures.kind.capitalize(), ["on", *kinds, "meaning"], rows, note)


def _language(evaluation: Evaluation) -> Table:
    rows = {
        "concepts": ("concepts", "things that can be asked"),
        "distinct_messages": ("distinct messages", "as many as concepts, if none is ambiguous"),
        "distinct_share": ("  as a share", f"among {evaluation.get('counted_concepts', 0):,} concepts"),
        "topsim_hamming": ("Hamming topsim", "1 if each slot stands for one attribute"),
        "topsim": ("edit topsim", "the same with edit distance, as in the paper"),
        "topsim_perfect": ("  of the perfect speaker", ""),
        "topsim_chance_95": ("  by chance, 95th percentile", ""),
        "posdis": ("posdis", "1 if each position tells of one attribute only"),
        "bosdis": ("bosdis", "1 if each symbol does, wherever it stands"),
        "context_independence": ("context independence", "1/n² on n attributes if each value has its own symbol"),
        "conflict_count": ("conflicts", "0 if each slot's symbols keep to one value of its attribute"),
        "message_dependence": ("dependence on the message", "in nats; 0 if the listener ignores it"),
        "question_information": ("information in a question", "in bits, of the listener's view; 0 if it is ignored"),
        "speaker_agreement": ("agreement of speakers", "share of concepts for which two say the same"),
    }
    if len(set(map(len, evaluation["lexicon"].values()))) > 1:
        rows |= {
            "mean_message_length": ("mean length", "of training messages, at their frequencies"),
            "optimal_message_length": ("  of the optimal code", ""),
            "length_frequency_correlation": (
                "length against frequency",
                "Spearman's; below 0 if common ones are short",
            ),
        }
    if not evaluation["attributes"]:
        rows |= {key: (title, "") for key, title in measures_of([evaluation]).topsims.items()}
    header = ["measure", "value", "meaning"]
    known = [[name, evaluation[key], meaning] for key, (name, meaning) in rows.items() if key in evaluation]
    if not evaluation["attributes"]:  # Most measures need them.
        known = [row for row in known if row[1] is not None]
    sample = evaluation.get("language_sample")
    length = f" of {sample['clauses']} clauses" if sample and sample["clauses"] > 1 else ""
    note = f"On a seeded sample of {sample['instructions']} instructions{length}." if sample else ""
    if views := evaluation.get("sampled_views"):
        by = "each concept has its commonest message" if evaluation["attributes"] else "topsim goes by their distances"
        note = f"On a sample of {views} training episodes; {by}."
    return Table("Language", header, known, note)


def _lexicon(evaluation: Evaluation) -> Table:
    if answers := evaluation.get("answer_meanings"):
        header = ["position", "question", "symbol", "word", "matches", "uses"]
        note = (
            f"The word that each answer makes likeliest, and its matches among {evaluation['sampled_views']} episodes."
        )
        return Table("Lexicon", header, [[each[name] for name in header] for each in answers], note)
    if by_value := evaluation.get("lexicon_by_value"):
        cells = [[name, word, *said.values()] for name, words in by_value.items() for word, said in words.items()]
        note = "At the position that best predicts the attribute: each value's commonest symbol, and its share of"
        header = ["attribute", "value", "position", "symbol", "share"]
        return Table("Lexicon", header, cells, f"{note} that value's messages, in {evaluation['counted_concepts']:,}.")
    try:
        return _lexicon_by_shape(evaluation)
    except UsageError:  # Its words are not the grid's built-in ones.
        listed = [[text, message_text(message)] for text, message in evaluation["lexicon"].items()]
        return Table("Lexicon", ["instruction", "message"], listed[:_MOST_LISTED], f"Of {len(listed)} instructions.")


def _lexicon_by_shape(evaluation: Evaluation) -> Table:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for instruction, message in evaluation["lexicon"].items():
        concept: Any = parse(instruction, len(COLORS), len(SHAPES))
        adjectives = " ".join(filter(None, (concept.size, concept.color)))
        rows.setdefault((concept.task, adjectives), {})[concept.shape] = message_text(message)
    by_task = sorted(rows, key=lambda key: key[0])
    shapes = [shape for shape in SHAPES if any(shape in row for row in rows.values())]
    return Table("Lexicon", ["task", "colour", *shapes], [[*key, *map(rows[key].get, shapes)] for key in by_task])


def _swaps(evaluation: Evaluation) -> Table | None:
    rows = [[attribute, *rates] for attribute, rates in evaluation.get("slot_swaps", {}).items() if rates]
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
    return Table("Mutual information", ["position", *evaluation["attributes"]], rows, "In bits.")


def _failures(evaluation: Evaluation) -> Table | None:
    if "train_failures" not in evaluation:
        return None
    trained, held_out = evaluation["train_failures"], evaluation["zero_shot_failures"]
    rows = [[kind.replace("_", " "), trained[kind], held_out[kind]] for kind in trained]
    return Table("Failures", ["kind", "training", "zero-shot"], rows, "As shares of all episodes.")
