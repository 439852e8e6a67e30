"""A language in ELCC's layout."""

import json

import pytest
from helpers import trainer_of

from commgscan.errors import UsageError
from tuning import api


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def exported(tmp_path, **values):
    trainer = trainer_of(**values)
    episodes = lines_of(api.export(trainer, tmp_path / "episodes.jsonl", episodes=40))
    folder = api.export(trainer, tmp_path / "corpus", format="ELCC", episodes=40)
    return episodes, lines_of(folder / "corpus.jsonl"), json.loads((folder / "metadata.json").read_text())


@pytest.mark.parametrize(
    "values", [{}, {"channel": "binary"}, {"variable_length": True}, {"preset": "reference"}], ids=str
)
def test_each_line_is_an_episodes_message_as_integers(tmp_path, values):
    episodes, corpus, metadata = exported(tmp_path, **values)
    assert corpus == [each["message"] for each in episodes]
    assert {type(token) for line in corpus for token in line} == {int}
    assert (metadata["lines"], metadata["tokens"]) == ({"train": 20, "test": 20}, sum(map(len, corpus)))


def test_in_a_dialogue_each_question_is_a_token_of_its_own_before_its_answer(tmp_path):
    episodes, corpus, _ = exported(tmp_path, preset="task-and-talk")
    assert [line[1::2] for line in corpus] == [each["message"] for each in episodes]
    assert [[token - 4 for token in line[::2]] for line in corpus] == [each["questions"] for each in episodes]


def test_numbers_another_format_and_a_place_that_is_taken_are_refused(tmp_path):
    with pytest.raises(UsageError, match="continuous"):
        api.export(trainer_of(channel="continuous"), tmp_path / "corpus", format="elcc")
    with pytest.raises(UsageError, match="jsonl or elcc"):
        api.export(trainer_of(), tmp_path / "corpus", format="csv")
    with pytest.raises(UsageError, match="exists"):
        api.export(trainer_of(), tmp_path, format="elcc")
    assert not list(tmp_path.iterdir())
