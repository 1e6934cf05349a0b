"""Make a bundle from a MotionGPT checkpoint that the user brings."""
