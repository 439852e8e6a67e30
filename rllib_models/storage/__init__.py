"""What is kept on disk: output folders, checkpoints and metrics. Nothing here needs Ray."""
