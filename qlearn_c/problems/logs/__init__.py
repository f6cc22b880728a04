"""Reading logged steps as a model."""
