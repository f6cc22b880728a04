"""The article's table, game and experiment."""
