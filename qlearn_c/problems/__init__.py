"""Finite problems, and the ways in and out."""
