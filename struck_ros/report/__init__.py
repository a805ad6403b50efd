"""The files that an evaluation leaves: a page, its figures, and the boxes."""
