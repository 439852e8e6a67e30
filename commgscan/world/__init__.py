"""The grid world, on arrays over many episodes."""
