"""The messages of each model provider, and of the MCP protocol."""
