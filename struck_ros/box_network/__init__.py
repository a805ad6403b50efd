"""The box network, which is trained offline and fits a box to the target's present outline.

It compares a search crop around a candidate box with two template crops of the target: the first
one, and a recent one. Each axis of a crop is scaled by itself, so a box is always a square of the
same size in the middle of its crop. `layers` defines the network in torch, `runtime` runs it, and
the code in the repository's `training` folder makes its weights.
"""

BOX_PIXELS = 40  # the side of the box in a crop
SEARCH_PIXELS = 96  # the side of a search crop
TEMPLATE_PIXELS = 64  # the side of a template crop
TRUNK_PIXELS = 160  # the side of a crop that the trunk alone describes, for the heat map
