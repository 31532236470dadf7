"""The service's work on a project: sync, fit, publish and steer. `cycle.run_project` is one pass through them."""
