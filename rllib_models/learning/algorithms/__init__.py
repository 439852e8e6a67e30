"""One file and one class for each algorithm. `rllib_models.config.components` has a line for each."""
