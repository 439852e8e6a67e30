"""Weights that never train are stored once in a study, and each run's folder is still whole."""

import shutil

import pytest
import torch

from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.networks.standard import MlpSpeaker
from tuning import api
from tuning.studies.study import Study

ENCODER_BYTES = 4 * 2**20


class Pretrained(MlpSpeaker):
    def __init__(self, settings):
        super().__init__(settings)
        self.encoder = torch.nn.Parameter(torch.linspace(0, 1, ENCODER_BYTES // 4), requires_grad=False)


def test_a_study_holds_one_copy_and_a_run_that_leaves_it_still_opens(ray_running, tmp_path):
    arms = {"a": {}, "b": {"lambda1": 0}}
    path = api.compare(out=tmp_path / "study", arms=arms, seeds=2, speaker=Pretrained, episodes=256)
    sizes = {file.stat().st_ino: file.stat().st_size for file in path.rglob("*.safetensors")}
    assert ENCODER_BYTES < sum(sizes.values()) < 2 * ENCODER_BYTES

    run = Study(path).run_folders("b")[1]
    scored = Study(path).results("b")[1]["evaluation"]["weights_sha256"]
    alone = shutil.copytree(run.path, tmp_path / "alone")
    shutil.rmtree(path)
    assert api.trained_agents(alone)[0].weights_sha256() == scored
    assert resolve({"frozen_speaker": str(alone), "speaker": Pretrained}).borrowed["speaker"]["weights"]
    damaged = shutil.copytree(alone, tmp_path / "damaged", ignore=shutil.ignore_patterns("frozen.*"))
    with pytest.raises(UsageError, match=r"frozen\.safetensors is missing"):
        api.evaluate(damaged)
    api.train(alone, resume=True, episodes=512)
    assert api.trained_agents(alone)[0].speaker.encoder[-1] == 1
