"""What the node publishes: boxes and status, positions, pictures, and diagnostics."""
