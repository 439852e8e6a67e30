"""What trained agents can do, and what their language is like. Nothing here needs Ray."""
