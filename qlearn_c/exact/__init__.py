"""Exact answers, in float64."""
