"""Training runs as Ray Tune trials, and the ledger of those that have ended."""
