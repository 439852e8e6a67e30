"""Thin RLlib classes around the networks, the rewards and the world."""
