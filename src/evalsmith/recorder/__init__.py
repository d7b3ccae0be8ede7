"""Calls the user's system and records its answers. No other package may run it."""
