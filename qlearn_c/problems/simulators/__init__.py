"""Environments given as functions: the user's own, and those built in."""
