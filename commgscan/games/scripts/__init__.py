"""Scripted agents, which show what a narrow channel allows with questions and without."""

import numpy as np


class Script:
    """A speaker and an asker. Its listener picks at random among the concepts that fit its view and all it heard.

    `views` are the listener's first. A script's questions and answers have one symbol in each round.
    """

    question_size = 0  # How many different questions it needs.
    speaker_opens = False

    def questions(self, views: np.ndarray) -> np.ndarray:
        """[episode, round]. A round with no question has 0."""
        return np.zeros((len(views), 1), np.int64)

    def answers(self, concepts: np.ndarray, questions: np.ndarray) -> np.ndarray:
        """[episode, concept, slot], for rows of word indices as [episode, concept, column]."""
        raise NotImplementedError

    def suspects(self, views: np.ndarray) -> np.ndarray:
        """[episode, concept, column]: those that each view leaves possible."""
        raise NotImplementedError

    def suffices(self, guesses: np.ndarray, concepts: np.ndarray, views: np.ndarray) -> np.ndarray:
        """[episode, guess]: whether to act on it would solve the episode."""
        return (guesses == concepts[:, None]).all(-1)
