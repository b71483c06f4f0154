"""Stage 10: a model's scores and explanations as one HTML page."""
