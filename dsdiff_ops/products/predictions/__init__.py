"""A model's predictions, from a column or from the model itself, and what they mean."""
