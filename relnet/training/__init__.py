"""Stage 7: losses, the optimiser loop, validation, calibration and scores."""
