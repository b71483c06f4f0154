"""Stage 4: DuckDB joins keys into row numbers, and columns become arrays."""
