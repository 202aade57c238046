"""Translating: search, read/write policies, and the translators for batches and for single words."""
