"""Pictures: a pair's grid, and the report that compares streams."""
