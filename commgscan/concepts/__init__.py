"""What can be asked: words, attributes, the space of concepts, holdouts, and instructions as text."""
