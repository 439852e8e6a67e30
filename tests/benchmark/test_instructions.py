from itertools import product

import pytest

from commgscan import parse
from commgscan.concepts.instructions import describe
from commgscan.concepts.vocabulary import ATTRIBUTES, Concept


def test_every_concept_survives_the_round_trip():
    concepts = [Concept(*words) for words in product(*ATTRIBUTES.values())]
    assert [parse(describe(concept), colors=8, shapes=8) for concept in concepts] == concepts


@pytest.mark.parametrize(
    ("typed", "meaning"),
    [
        ("push a red circle", "push red circle light"),
        ("\ufeff  PUSH\tthe Red\u00a0circle.\r\n", "push red circle light"),
        ("“Pull the blue square, twice!”", "pull blue square heavy"),
        ("pull a heavy blue square", "pull blue square heavy"),
        ("pull the blue, heavy square twice", "pull blue square heavy"),
        ("Pick up a green diamond", "pickup green diamond light"),
        ("pick-up the green diamond", "pickup green diamond light"),
        ("pick the green diamond up", "pickup green diamond light"),
        ("walk_to_the_light_yellow_cylinder", "walk yellow cylinder light"),
    ],
)
def test_instructions_as_people_type_them(typed, meaning):
    assert parse(typed) == Concept(*meaning.split())


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("push the purple circle", "Unknown word 'purple'.*yellow"),
        ("don't push the red circle", "Unknown word 'don'"),
        ("push the red circle 3 times", "Unknown word '3'"),
        ("push the red blue circle", "'red' and 'blue' contradict"),
        ("push the light red circle twice", "'light' and 'twice' contradict"),
        ("push pull the red circle", "contradict"),
        ("push the circle", "names no color"),
        ("", "names no verb"),
        (None, "is text"),
        ("red " * 300, "at most 1000"),
    ],
)
def test_unreadable_instructions_name_the_cause(typed, cause):
    with pytest.raises(ValueError, match=cause):
        parse(typed)
