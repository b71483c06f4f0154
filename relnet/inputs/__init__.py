"""Stage 3: the kinds of input that a node can have. Each kind is one class."""
