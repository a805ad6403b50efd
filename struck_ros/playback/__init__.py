"""Programs that feed the tracker node: the bag player, and the demo's camera and recorder."""
