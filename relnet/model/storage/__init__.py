"""The model file: its formats, their migrations, and the way to and from runtime classes."""
