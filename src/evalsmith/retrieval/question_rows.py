"""Moved to `labels`."""

from evalsmith.retrieval.labels.question_rows import read_rows

__all__ = ["read_rows"]
