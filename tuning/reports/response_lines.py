"""What a search found about each setting, in a sentence or two."""

from collections.abc import Mapping
from typing import Any

from tuning.search.responses import ENTROPY_HELD, LEAST_ENTROPY, SPEAKER_ALONE, Response, best_of, fall
from tuning.search.scoring import GOOD
from tuning.trials.estimates import ANY, Bounds, Estimate, bounds_of

SYMBOLS = {"lambda1": "λ1", "lambda2": "λ2", "lambda3": "λ3"}


def number(value: Any) -> str:
    """A setting's value, to three digits."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def response_lines(outcome: Mapping[str, Any]) -> list[str]:
    """A line for each setting, and one for each control."""
    found, controls, bounds = outcome["responses"], outcome["controls"], bounds_of(outcome["score"])
    lines = []
    for name, response in found.items():
        if name == "lambda2":
            lines.append(_lambda2_line(outcome, bounds))
        elif not (name == "coverage_to" and "lambda2" in found):
            lines.append(f"{SYMBOLS.get(name, name)}: {response_text(response, bounds)}")
        if name == "lambda1" and ENTROPY_HELD in controls:
            lines.append(_entropy_line(response, controls, bounds))
        if name == "lambda3" and SPEAKER_ALONE in controls:
            lines.append(_speaker_alone_line(response, controls[SPEAKER_ALONE], bounds))
    if failed := outcome["failed_responses"]:
        lines.append(f"{failed} of the runs behind these failed or lack the figure, and count as the worst score.")
    return lines


def response_text(response: Response, bounds: Bounds = ANY) -> str:
    """The good range, how much the score falls on either side of it, any ties, and any best value at an edge."""
    values, means, scores, best = response["values"], response["mean"], response["scores"], best_of(response)
    falls = [fall(scores[best], each, bounds) for each in scores]
    numeric, poor = type(values[0]) in (int, float), [at for at, mean in enumerate(means) if mean < means[best] - GOOD]
    span = f"from {number(values[0])} to {number(values[-1])}" if numeric else f"among {_listed(values)}"
    if not poor:
        return f"no effect {span}: every value is within {GOOD} of the best."
    low, high = (values.index(end) for end in response["good"])
    good = f"good from {number(values[low])} to {number(values[high])}" if numeric and low < high else ""
    good = good or f"good at {_listed([value for at, value in enumerate(values) if at not in poor])}"
    sides = [[at for at in poor if test(at)] for test in (low.__gt__, high.__lt__, range(low, high).__contains__)]
    worst = [min(side, key=means.__getitem__) for side in sides if side]
    text = (
        "; ".join([good, *(f"at {number(values[at])} the score falls by {falls[at].text('z.2f')}" for at in worst)])
        + "."
    )
    if falls[0].low is None:
        return f"{text} These are too few seeds to tell."
    ties = [value for value, each in zip(values, falls, strict=True) if not _above_zero(each) and value != values[best]]
    if len(ties) == len(values) - 1:
        return f"no clear effect {span}: these seeds tell no value from the best. By their means, {text}"
    text += f" The best is {number(values[best])}" + (f", which ties with {_listed(ties)}." if ties else ".")
    if numeric and values[best] and best in (0, len(values) - 1):
        text += f" That is the edge of the range, so try {'higher' if best else 'lower'} values."
    return text


def _lambda2_line(outcome: Mapping[str, Any], bounds: Bounds) -> str:
    found = outcome["responses"]
    text = f"λ2 acts only when the listener is paid coverage too. There: {response_text(found['lambda2'], bounds)}"
    paid = found.get("coverage_to", {"values": []})
    if "speaker" not in paid["values"]:
        return text
    best = best_of(found["lambda2"])
    gain = fall(found["lambda2"]["scores"][best], paid["scores"][paid["values"].index("speaker")], bounds)
    verdict = _verdict(gain)
    return f"{text} At its best, paying both is {verdict} paying the speaker alone: {gain.text('+z.2f')}."


def _entropy_line(response: Response, controls: Mapping[str, Response], bounds: Bounds) -> str:
    [value], [without_entropy], [entropy_alone] = (
        controls[LEAST_ENTROPY]["values"],
        controls[LEAST_ENTROPY]["scores"],
        controls[ENTROPY_HELD]["scores"],
    )
    both = response["scores"][response["values"].index(value)]
    return (
        f"The speaker's entropy bonus follows λ1. From λ1 = {number(value)}, setting λ1 alone to 0 changes the "
        f"score by {fall(entropy_alone, both, bounds).text('+z.2f')}, and lowering the bonus alone by "
        f"{fall(without_entropy, both, bounds).text('+z.2f')}."
    )


def _speaker_alone_line(response: Response, alone: Response, bounds: Bounds) -> str:
    value, scores = alone["values"][-1], alone["scores"][-1]
    gain = fall(scores, response["scores"][response["values"].index(value)], bounds)
    verdict = _verdict(gain)
    against_best = fall(scores, response["scores"][best_of(response)], bounds).text("+z.2f")
    return (
        f"At λ3 = {number(value)}, paying the speaker alone is {verdict} paying both: {gain.text('+z.2f')}. "
        f"Against the best λ3 it changes the score by {against_best}."
    )


def _verdict(gain: Estimate) -> str:
    if gain.high is not None and gain.high < 0:
        return "worse than"
    return "better than" if _above_zero(gain) else "not clearly different from"


def _above_zero(estimate: Estimate) -> bool:
    return estimate.low is not None and estimate.low > 0


def _listed(values: list[Any]) -> str:
    *first, last = map(number, values)
    return f"{', '.join(first)} and {last}" if first else last
