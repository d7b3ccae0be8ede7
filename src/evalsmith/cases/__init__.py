"""Cases and their trials: how they are read, graded and summed up, for agents and prompts."""
