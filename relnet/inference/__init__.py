"""Stage 10: run fitted networks over examples."""
