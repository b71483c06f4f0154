"""The example databases."""
