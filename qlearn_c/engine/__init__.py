"""A batch of runs: its arrays, its job in C, and the runners that advance it."""
