"""Noticing a malformed line or a wrong file, and saying what to do about it (docs/import.md)."""
