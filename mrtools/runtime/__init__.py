"""Plumbing for every stage: compiled kernels, SIMD, threads, atomic files and messages."""
