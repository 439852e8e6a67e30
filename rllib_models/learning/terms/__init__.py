"""The built-in reward and loss terms, and the batch that every term reads."""
