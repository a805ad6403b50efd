"""Run trackers on labelled sequences and score them.

`protocols` says where runs start, `jobs` has a `pool` make the `runs`, and `scores` sums them up
with the `metrics`. The `report` package then writes the page and the files.
"""
