"""Rewards, losses and the curriculum, which need no Ray."""
