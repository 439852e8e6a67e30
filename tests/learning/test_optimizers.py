"""Any of torch's optimisers, by its import path."""

import pytest
import torch
from helpers import assert_same_state, resumed_at_every_update, trainer_of, with_workers

from commgscan.errors import UsageError
from rllib_models import resolve
from rllib_models.config.hints import hints_of
from rllib_models.config.ignored import why_ignored
from tuning import api

SMALL = {"episodes": 192, "batch_episodes": 32}


class Counting(torch.optim.SGD):
    """Keeps a plain number, as many optimisers outside torch do."""

    def step(self):
        for group in self.param_groups:
            state = self.state[group["params"][0]]
            state["count"] = state.get("count", 0) + 1
            group["lr"] /= state["count"]
        super().step()


def weights_after(**values):
    return torch.nn.utils.parameters_to_vector(trainer_of(**SMALL, **values).train().agents.listener.parameters())


def test_adamw_is_the_built_in_adam_until_it_has_a_weight_decay():
    usual = weights_after()
    assert torch.allclose(weights_after(optimizer="torch.optim:AdamW", weight_decay=0), usual, atol=1e-3)
    assert weights_after(optimizer=torch.optim.AdamW, weight_decay="5").norm() < 0.9 * usual.norm()


def test_each_agent_has_its_own_rate_and_a_part_its_share():
    trainer = trainer_of(
        method="qmix", optimizer="torch.optim.SGD", learning_rate=0.1, speaker_rate=0.5, mixer_ratio=0.1
    )
    agents = trainer.agents
    chosen = agents.speaker.value.bias, agents.listener.head[2].bias, agents.critic.mixer.hyper.bias
    before = [each[0].item() for each in chosen]
    trainer.algorithm.descend(sum(each[0] for each in chosen))
    assert [start - each[0].item() for start, each in zip(before, chosen, strict=True)] == pytest.approx(
        [0.5, 0.1, 0.01], abs=1e-6
    )


@pytest.mark.parametrize(
    "values",
    [
        {"optimizer": "torch.optim:RMSprop", "momentum": 0.5, "learning_rate": 0.001},
        {"optimizer": "torch.optim:Adagrad", "reset": "listeners", "reset_period": 2},
        {"optimizer": "torch.optim:AdamW", "method": "perfect"},
        {"optimizer": Counting},
    ],
    ids=str,
)
def test_a_run_resumes_exactly(values):
    assert_same_state(resumed_at_every_update(**values, **SMALL), with_workers(**values, **SMALL).train())


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"optimizer": "torch.nn:ReLU"}, "subclass of torch.optim.Optimizer"),
        ({"optimizer": "torch.optim:LBFGS"}, "one step"),
        ({"optimizer": "torch.optim:AdamW", "weight_decay": -1}, "weight_decay"),
        ({"optimizer": "torch.optim:AdamW", "optimizer_options": {"weight_dekay": 1}}, "weight_decay"),
        ({"optimizer": "torch.optim:SGD", "optimizer_options": {"lr": 1}}, "optimizer_options.lr"),
        ({"weight_decay": 0.1}, "weight_decay"),
    ],
    ids=str,
)
def test_a_mistake_is_named(values, cause):
    with pytest.raises(UsageError, match=cause):
        trainer_of(**values)


def test_it_is_no_hint_and_has_the_betas_only_if_it_takes_them():
    sgd, adamw = (resolve({"optimizer": f"torch.optim:{name}"}) for name in ("SGD", "AdamW"))
    assert hints_of(sgd) == hints_of(resolve({}))
    assert (bool(why_ignored(sgd, "adam_beta1")), why_ignored(adamw, "adam_beta1")) == (True, None)


def test_the_command_takes_it_with_its_options(ray_running, tmp_path, command):
    flags = "--optimizer", "torch.optim:AdamW", "--weight-decay", 0.1, "--episodes", 256, "--workers", 1
    assert command("train", "--out", tmp_path / "run", *flags)[0] == 0
    assert api.load(tmp_path / "run")["optimizer_options.weight_decay"][0] == 0.1
