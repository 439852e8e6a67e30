"""One module for each command: `configure` adds its flags, and `run` imports what is slow and does the work."""
