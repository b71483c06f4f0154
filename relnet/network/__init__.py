"""Stage 6: pure JAX functions, one component for each node of the plan."""
