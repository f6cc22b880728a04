"""Learning: settings, the state of many runs, and the ways to advance it."""
