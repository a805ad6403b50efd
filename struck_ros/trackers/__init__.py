"""A tracker is a grid of candidates, cues that score them, and a size filter."""
