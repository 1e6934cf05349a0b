"""Captures, their labels, and the streams of commanded motion that are cut from them."""
