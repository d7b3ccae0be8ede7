"""Forwards `is_log` until its last importer has moved."""

from evalsmith.traces.formats import is_log

__all__ = ["is_log"]
