"""Measure the node from outside, over DDS."""
