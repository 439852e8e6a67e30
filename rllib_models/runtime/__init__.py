"""What belongs to a process: its threads, its environment and its random streams."""
