"""The one way in for a user's function: snapshot it, compile it, cache it and explain a failure."""
