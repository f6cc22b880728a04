"""Grids of settings times seeds, and their statistics."""
