"""What a reproduction says of the paper's claims."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tuning.paper.claims import OUR_OWN, Claim
from tuning.reports.outcomes import unfinished_runs
from tuning.reports.tables import Table
from tuning.studies.study import Study


def verdict_counts(verdicts: Mapping[str, Sequence[Claim]]) -> str:
    """How many of the paper's claims hold, under each reading of it."""
    counts = {
        method: Counter(claim.verdict for claim in claims if claim.source != OUR_OWN)
        for method, claims in verdicts.items()
    }
    return " ".join(
        f"The paper's {count.total()} claims, for {method}: {count['holds']} held, "
        f"{count['does not hold']} did not, and {count['unclear']} unclear or untested."
        for method, count in counts.items()
    )


def reproduction_outcome(study: Study, verdicts: Mapping[str, Sequence[Claim]]) -> str:
    """The counts of the verdicts, and any reason for doubt."""
    sentences = [verdict_counts(verdicts)]
    if study.manifest["values"]:
        sentences.append("These runs had a tiny budget, so the verdicts say nothing of the paper.")
    return " ".join([*sentences, *unfinished_runs(study)])


def claims_tables(verdicts: Mapping[str, Sequence[Claim]]) -> tuple[Table, Table]:
    """The paper's claims and this project's own, each with its measurement and verdict under each reading."""
    rows = [
        [
            same[0].text,
            same[0].source,
            same[0].needs,
            *(cell for claim in same for cell in (claim.estimate, claim.verdict)),
        ]
        for same in zip(*verdicts.values(), strict=True)
    ]
    header = [title for method in verdicts for title in (f"measured for {method}", f"verdict for {method}")]
    own = [[text, *cells] for text, source, *cells in rows if source == OUR_OWN]
    return (
        Table("Claims", ["claim", "in the paper", "needs", *header], [row for row in rows if row[1] != OUR_OWN]),
        Table("Checks that the paper does not make", ["check", "needs", *header], own),
    )
