"""From what a user says or shows to a plan for the engine, or to an answer."""
