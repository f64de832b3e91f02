"""Benchmarks of gpattr and its peers. Run `python -m benchmarks --help` in the checkout."""
