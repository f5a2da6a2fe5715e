"""`cairn serve`: one store as a git remote, as MCP and as a JSON API, for callers who hold a token."""
