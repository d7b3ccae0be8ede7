"""Relevance as quoted evidence: labels that are matched on the text of the passages."""
