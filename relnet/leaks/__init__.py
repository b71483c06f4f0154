"""Stage 8: check the inputs for what a prediction could not know."""
