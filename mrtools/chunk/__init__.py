"""Chunking a linked pair, and putting the target's chunks in source order (docs/method.md)."""
