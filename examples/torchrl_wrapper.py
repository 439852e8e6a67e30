"""The env under TorchRL's wrapper, with random actions. It needs `pip install torchrl`."""

from torchrl.envs import PettingZooWrapper, check_env_specs

from commgscan import parallel_env

env = PettingZooWrapper(parallel_env(tasks=("walk", "push", "pull")), categorical_actions=True, seed=0)
check_env_specs(env)
episode = env.rollout(max_steps=20)
print(f"{len(episode)} steps, reward {episode['next', 'listener', 'reward'].sum().item():g}")
