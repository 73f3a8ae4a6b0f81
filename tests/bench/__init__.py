"""Benchmarks. They report figures and assert on none."""
