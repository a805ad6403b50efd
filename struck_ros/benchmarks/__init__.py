"""The project's own measurements: generated scenes, the node over DDS, and the papers' experiments.

Only `struck bench`, `struck bench-node` and `struck paper` import this package.
"""
