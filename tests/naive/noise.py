"""Spectra of a block's DCT coefficients, from their definitions."""

import numpy as np
from scipy.fft import dct


def noise_spectrum(side, correlation):
    basis = dct(np.eye(side), axis=0, norm="ortho")
    lags = np.subtract.outer(np.arange(side), np.arange(side))
    return np.outer(*(np.diag(basis @ value ** (lags**2) @ basis.T) for value in correlation))


def texture_spectrum(side, slope, knee=0.35):
    frequency = np.sin(np.pi * np.arange(side) / (2 * side))
    return (frequency[:, None] ** 2 + frequency**2 + knee**2) ** (-slope / 2)
