"""The same agents and rewards under a stock PPO on RLlib's new API stack."""
