"""A Label Studio and the backend as child processes on this machine: for `start`, the demo and the tests."""
