"""A Label Studio of our own, and a simulated team to work in it: for the demo, the tests and the benchmarks."""
