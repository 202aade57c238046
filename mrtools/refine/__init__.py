"""Refining reordered targets with a Levenshtein transformer (docs/refinement.md) or a language model."""
