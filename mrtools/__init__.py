"""Unix filters that make a parallel corpus monotonic, for simultaneous translation."""

__version__ = "0.3.0"
