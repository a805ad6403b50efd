"""The operations on a CUDA GPU. Each kernel takes a batch, whose items lie along the first axis."""
