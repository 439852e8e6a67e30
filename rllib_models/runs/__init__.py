"""Whole runs: the launcher, and the loop that fills a run's folder."""
