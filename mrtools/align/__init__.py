"""The statistical aligner: two HMMs, one for each direction, trained to agree (docs/aligner.md)."""
