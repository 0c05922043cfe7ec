"""Changes in the target, and in a model's error."""
