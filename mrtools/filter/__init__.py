"""Choosing the refined pairs to keep: scorers, guards and selection (docs/refinement.md)."""
