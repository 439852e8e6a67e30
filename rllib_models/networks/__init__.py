"""Plain torch modules, which need no Ray."""
