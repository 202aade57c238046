"""Refining reordered targets with a Levenshtein transformer (docs/refinement.md)."""
