"""Stage 12: the networks of the two papers, each behind the interface `Architecture`."""
