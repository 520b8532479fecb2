"""Measurements behind the accuracy figures, shared by the tests and by benchmarks/accuracy.py."""
