"""A run recorded as spans by a tracer."""
