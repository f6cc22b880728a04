"""PettingZoo's environments as problems, and our games as PettingZoo's environments."""
