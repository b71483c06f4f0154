"""Stage 11: folds, the optimiser loop, early stopping and calibration."""
