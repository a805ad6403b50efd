"""A one-dimensional correlation filter over a ladder of sizes, as in DSST (Danelljan et al.)."""

from dataclasses import dataclass

import numpy as np

_SUBSTEPS = 20


@dataclass(frozen=True)
class SizeSettings:
    """The ladder of sizes that a size filter chooses from, and how fast the filter learns."""

    sizes: int = 11
    step: float = 1.04
    cells: int = 36  # HOG cells per size
    learning_rate: float = 0.025
    label_sigma: float = 1.0  # steps
    ridge: float = 0.01


class SizeFilter:
    """Finds the size that fits best. A sample has a row of features for each of `factors`."""

    def __init__(self, settings: SizeSettings) -> None:
        self._settings = settings
        count, half = settings.sizes, settings.sizes // 2
        rungs, frequencies = np.arange(-half, half + 1), np.arange(half + 1)
        self.factors = settings.step**rungs
        # So few points that the transforms are quickest as matrices, with the window folded in.
        fourier = np.exp(-2j * np.pi * np.outer(frequencies, rungs) / count)
        self._forward = fourier * np.hanning(count + 2)[1:-1]
        self._label = (fourier @ np.exp(-0.5 * np.square(rungs / settings.label_sigma))).real
        self._fine_rungs = np.linspace(-half, half, 2 * half * _SUBSTEPS + 1)
        self._backward = np.exp(2j * np.pi * np.outer(self._fine_rungs, frequencies) / count)
        self._backward[:, 1:] *= 2
        self._template = np.zeros(1, np.float32)
        self._power = np.zeros(half + 1)
        self._rate = 1.0

    def learn(self, sample: np.ndarray) -> None:
        """Learn a sample whose middle size is the right one."""
        power = self._cross_spectrum(sample, sample).real
        self._template = self._template + self._rate * (sample - self._template)
        self._power += self._rate * (power - self._power)
        self._rate = self._settings.learning_rate

    def best_factor(self, sample: np.ndarray) -> float:
        match = self._cross_spectrum(self._template, sample)
        spectrum = self._label * match / (self._power + self._settings.ridge)
        response = (self._backward @ spectrum).real
        if response.max() <= 0:
            return 1.0
        return float(self._settings.step ** self._fine_rungs[response.argmax()])

    def _cross_spectrum(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Per frequency, summed over the features."""
        # Not a matrix product: BLAS would wake threads that then spin on the robot's other cores.
        products = np.einsum("in,jn->ij", first, second)
        return np.einsum("fi,ij,fj->f", self._forward.conj(), products, self._forward)
