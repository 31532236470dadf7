"""A Label Studio of our own, to last or to throw away, and a simulated team to work in it."""
