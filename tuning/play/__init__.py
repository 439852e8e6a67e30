"""A person in the loop: type instructions or messages, or take the listener's keys."""
