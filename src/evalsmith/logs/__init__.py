"""Read the tool calls out of whatever an agent logged."""
