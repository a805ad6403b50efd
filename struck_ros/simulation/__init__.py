"""A generated warehouse in which a mobile base follows one person while others cross."""
