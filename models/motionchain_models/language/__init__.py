"""The text that the model learns to read."""
