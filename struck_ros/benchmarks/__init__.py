"""The project's own measurements: generated scenes, the node over DDS, and the papers' experiments.

Of the commands, only `struck paper` and the three that begin with `bench` import this package.
"""
