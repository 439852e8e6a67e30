"""The training core, which needs no Ray: episodes, rewards, algorithms and the `Trainer`."""
