"""The corpus, the networks and their training."""
