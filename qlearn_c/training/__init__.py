"""`train`, `Agent`, and what they return."""
