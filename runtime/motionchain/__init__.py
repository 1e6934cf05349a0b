"""A real-time conversational motion controller."""
