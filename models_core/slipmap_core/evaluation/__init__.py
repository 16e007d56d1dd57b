"""Draw samples, hold some out, and say honestly how good each model is."""
