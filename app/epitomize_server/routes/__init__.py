"""The routes. Each parses, makes one call and shapes the reply."""
