"""Experiments: searches, comparisons, reproduction, reports, benchmarks and the command line."""
