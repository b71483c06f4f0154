"""Stage 1: open a database, copy its tables into DuckDB, and write results back."""
