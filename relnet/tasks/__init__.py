"""Stage 5: what is predicted. Each kind of label is one class, which owns all that it decides."""
