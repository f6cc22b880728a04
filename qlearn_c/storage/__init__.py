"""The `.npz` format of results and studies."""
