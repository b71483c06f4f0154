"""Stage 7: gather ragged batches of fixed capacity, in NumPy."""
