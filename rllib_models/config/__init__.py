"""Settings, methods and plug-ins. Nothing here imports torch, so mistakes and --help come quickly."""
