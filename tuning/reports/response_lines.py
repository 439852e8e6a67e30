"""What a search found about each setting, in a line."""

from collections.abc import Mapping
from typing import Any

from tuning.trials.estimates import Estimate

Response = Mapping[str, Any]

_EDGE = 4  # A good range within the last of so many parts of a range may go on beyond it.


def number(value: Any) -> str:
    """A setting's value, to three digits."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def response_lines(outcome: Mapping[str, Any]) -> list[str]:
    """A line for each setting, which ends with what its controls found."""
    lines = []
    for name, response in outcome["responses"].items():
        controls = (each for each in outcome["controls"].values() if each["setting"] == name and "change" in each)
        changes = [f"{each['question']} changes it by {Estimate(**each['change']).text('+z.2f')}." for each in controls]
        lines.append(" ".join([f"{response['label']}: {_verdict(response)}", *changes]))
    if outcome["no_verdict"]:
        lines.append(f"No verdicts. {outcome['no_verdict']}")
    if failed := outcome["failed_responses"]:
        lines.append(f"{failed} of the runs behind these failed or lack the figure, and count as the worst score.")
    return lines


def _verdict(response: Response) -> str:
    values, verdict = response["values"], response["verdict"]
    numeric = type(values[0]) in (int, float)
    if not verdict:
        return f"no verdict. The highest mean is at {number(values[response['mean'].index(max(response['mean']))])}."
    fall = f"At {_listed([response['worst']])} the score falls by {Estimate(**response['fall']).text('z.2f')}."
    if verdict == "no effect":
        span = f"from {number(values[0])} to {number(values[-1])}" if numeric else f"among {_listed(values)}"
        return f"no effect {span}. No value lowers the score by more than {response['greatest_fall']:.2f}."
    if verdict == "unclear":
        return f"unclear. {fall} To settle it, search with --response-seeds {response['seeds_needed']}."
    low, high = response["good"]
    good = (
        f"from {number(low)} to {number(high)}" if numeric and low < high else f"at {_listed(response['good_values'])}"
    )
    text = f"matters. It is good {good}. {fall}"
    # A setting cannot go below 0.
    if (
        numeric
        and (len(response["good_values"]) - 1) * _EDGE <= len(values)
        and (high == values[-1] or low == values[0] != 0)
    ):
        text += f" That is the edge of the range, so try {'higher' if high == values[-1] else 'lower'} values."
    return text


def _listed(values: list[Any]) -> str:
    *first, last = (f"“{value}”" if isinstance(value, str) else number(value) for value in values)
    return f"{', '.join(first)} and {last}" if first else last
