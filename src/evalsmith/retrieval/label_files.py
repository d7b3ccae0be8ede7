"""Moved to `labels`."""

from evalsmith.retrieval.labels.files import question_set

__all__ = ["question_set"]
