"""Stage 1: open a database, make its tables readable in DuckDB, and write results back.

The tables of a DuckDB file are read in place where possible. All others are copied.
"""
