"""Programs that feed the tracker node: the bag player, the demo's nodes and the simulated robot."""
