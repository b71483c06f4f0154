"""Stage 6: DuckDB joins keys into row numbers, and columns become arrays."""
