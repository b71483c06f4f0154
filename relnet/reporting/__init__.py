"""Stage 15: the scores and explanations of a model as one HTML page."""
