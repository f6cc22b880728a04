"""`MDP`, and lists of them."""
