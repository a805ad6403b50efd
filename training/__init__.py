"""The code that trains the box network and fits the confidence. It is not installed."""
