"""From a box in the image to a direction, a distance, and a filtered state in a fixed frame."""
