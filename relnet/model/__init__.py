"""Stage 14: a fitted model, its file, and its predictions as a table."""
