"""Exchanging models with fairseq, which is never imported."""
