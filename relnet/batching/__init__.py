"""Stage 5: gather ragged batches of fixed capacity, in NumPy."""
