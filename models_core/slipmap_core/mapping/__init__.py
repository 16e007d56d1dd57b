"""From a trained model to published rasters, and what is read from those."""
