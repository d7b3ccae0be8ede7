"""Recordings: their options, their format, whether they are fresh, and their history in git.

Nothing here calls the user's system. Only the `recorder` package does.
"""
