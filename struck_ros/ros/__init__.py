"""The tracker node. `pipeline` connects its `inputs` to the `worker`, and that to its `outputs`."""
