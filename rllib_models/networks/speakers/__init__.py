"""Speakers. Each maps concepts, as [concept, attribute] word indices, to raw outputs and a value baseline."""

from rllib_models.networks.speakers.answering import AnsweringSpeaker
from rllib_models.networks.speakers.contrast import ContrastSpeaker
from rllib_models.networks.speakers.fixed import FixedSpeaker, MuteSpeaker, PerfectSpeaker, RandomSpeaker
from rllib_models.networks.speakers.lstm import LstmSpeaker
from rllib_models.networks.speakers.modular import ModularSpeaker
from rllib_models.networks.speakers.perceiving import PerceivingSpeaker
from rllib_models.networks.speakers.relative import RelativeSpeaker
from rllib_models.networks.speakers.seq2seq import Seq2seqSpeaker

__all__ = [
    "AnsweringSpeaker",
    "ContrastSpeaker",
    "FixedSpeaker",
    "LstmSpeaker",
    "ModularSpeaker",
    "MuteSpeaker",
    "PerceivingSpeaker",
    "PerfectSpeaker",
    "RandomSpeaker",
    "RelativeSpeaker",
    "Seq2seqSpeaker",
]
