"""Stage 2: what the columns hold, and how the tables are linked."""
