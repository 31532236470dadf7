"""One class out of several. Each method has a module, and a line in `registry`."""
