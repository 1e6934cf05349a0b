"""Runs a bundle: reading commands, sampling tokens and decoding them into frames."""
