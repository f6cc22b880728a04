"""A call's options: what they are, their defaults, and their checks."""
