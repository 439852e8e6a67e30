"""The λ search."""
