"""Stage 9: pure JAX functions, with one component for each node of the plan."""
