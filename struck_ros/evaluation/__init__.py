"""Run trackers on labelled sequences and score them."""
