"""Each operation as its definition reads, with no thought for speed."""

from itertools import product

import numpy as np
from scipy.ndimage import map_coordinates

from struck_ros.ops import hog
from struck_ros.ops.colour import LEVELS
from struck_ros.ops.integrals import Histograms
from struck_ros.ops.kernels import CHI2, GAUSSIAN, INTERSECTION, LINEAR
from struck_ros.ops.votes import LEAF

PLAIN_KERNELS = {
    LINEAR: lambda a, b: a @ b,
    GAUSSIAN: lambda a, b: np.exp(-0.3 * np.square(a - b).sum()),
    INTERSECTION: lambda a, b: np.minimum(a, b).sum(),
    CHI2: lambda a, b: (2 * a * b / (a + b)).sum(),
}


def plain_crop(frame, region, size):
    rows = region.y + (np.arange(size[1]) + 0.5) * region.height / size[1] - 0.5
    columns = region.x + (np.arange(size[0]) + 0.5) * region.width / size[0] - 0.5
    places = np.meshgrid(rows, columns, range(3), indexing="ij")
    return map_coordinates(np.atleast_3d(frame).astype(float), places, order=1, mode="nearest")


def plain_warp(grey, matrix):
    y, x = np.mgrid[:32, :32]
    places = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)[::-1]
    return map_coordinates(grey.astype(float), places, order=1, mode="nearest").round()


def plain_hog(patch):
    padded = np.pad(patch.astype(float), ((1, 1), (1, 1), (0, 0)), "edge")
    gradients = padded[1:-1, 2:] - padded[1:-1, :-2] + 1j * (padded[2:, 1:-1] - padded[:-2, 1:-1])
    squares = gradients.real**2 + gradients.imag**2
    gradient = np.take_along_axis(gradients, squares.argmax(2)[..., None], 2)
    turns = (np.angle(gradient) * 9 / np.pi - np.arange(18) + 9) % 18 - 9
    per_pixel = np.abs(gradient) * np.maximum(1 - np.abs(turns), 0)
    down, across = (
        np.maximum(1 - np.abs((np.arange(n) + 0.5) / 4 - 0.5 - np.arange(n // 4)[:, None]), 0)
        for n in patch.shape[:2]
    )
    signed = np.einsum("ry,cx,yxb->rcb", down, across, per_pixel)
    unsigned = signed[..., :9] + signed[..., 9:]
    energy = np.pad(np.square(unsigned).sum(2), 1, "edge")
    cells = np.concatenate([signed, unsigned], axis=2)
    result = np.zeros_like(cells)
    for row, column, up, left in product(*map(range, (*cells.shape[:2], 2, 2))):
        block = energy[row + up : row + up + 2, column + left : column + left + 2].sum()
        normalised = cells[row, column] / np.sqrt(block + hog.NOISE_ENERGY)
        result[row, column] += np.minimum(normalised, hog.CLIP) / 2
    return result


def plain_colours(patch, table):
    rows, columns = patch.shape[0] // 4, patch.shape[1] // 4
    groups = patch.reshape(2 * rows, 2, 2 * columns, 2, 3).mean(axis=(1, 3))
    entries = table[tuple((groups * LEVELS / 256).astype(int).transpose(2, 0, 1))]
    return entries.reshape(rows, 2, columns, 2, -1).mean(axis=(1, 3))


def plain_votes(sample, forest):
    def walk(features, planes, children, shares):
        node = 0
        while children[node] != LEAF:
            node = children[node] + (sample[features[node]] @ planes[node, :-1] > planes[node, -1])
        return shares[node]

    return np.mean([walk(*tree) for tree in zip(*forest, strict=True)])


def plain_box_features(pixels, layout):
    if isinstance(layout, Histograms):
        cells = [pixels[top:bottom, left:right] for top, left, bottom, right in layout.cells]
        shares = [np.bincount(each.ravel() // 16, minlength=16) / each.size for each in cells]
        return np.concatenate(shares) / len(cells)
    sums = np.pad(pixels.astype(int), (1, 0)).cumsum(0).cumsum(1)
    return layout.gains * (layout.weights * sums[tuple(layout.corners.transpose(2, 0, 1))]).sum(1)
