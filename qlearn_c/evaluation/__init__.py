"""How good learned policies are: exactly where that is possible, and otherwise by sampling."""
