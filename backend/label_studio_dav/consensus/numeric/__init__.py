"""Numbers and ratings."""
