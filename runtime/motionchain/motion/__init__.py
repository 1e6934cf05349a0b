"""The skeleton, clips, and the geometry that works on them. Imports nothing else of the project."""
