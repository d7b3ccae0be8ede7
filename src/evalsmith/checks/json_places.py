"""Moved to `base.json_values`."""

from evalsmith.base.json_values import pointer_steps

__all__ = ["pointer_steps"]
