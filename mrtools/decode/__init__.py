"""Using a model: search, translating a stream, and refining one."""
