"""Ranks named columns of scores and tests the gaps, for queries and cases alike."""
