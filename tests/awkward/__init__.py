"""One small shop, stored in the many ways in which people really store it."""
