"""Benchmarks: the race against other libraries, and timings of the inner loops."""
