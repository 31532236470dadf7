"""A simulated team, and a project for it to work in."""
