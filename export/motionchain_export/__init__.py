"""Turn a checkpoint into a bundle for the runtime."""
