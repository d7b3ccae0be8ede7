"""Moved to `labels`."""

from evalsmith.retrieval.labels.files import read_rows

__all__ = ["read_rows"]
