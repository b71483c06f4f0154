"""Stage 13: what a fitted network rests on, found by taking inputs away from it."""
