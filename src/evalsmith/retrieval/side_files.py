"""Moved to `labels`."""

from evalsmith.retrieval.labels.side_files import read_queries

__all__ = ["read_queries"]
