"""The worker's loop: sync, fit, publish and steer. `cycle.run_project` is one pass through them."""
