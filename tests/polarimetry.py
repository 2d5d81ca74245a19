"""Simulated polarimetric matrices, as their real elements in PolSARpro's order."""

import numpy as np
from scipy import ndimage


def two_classes(size, looks, shape=(96, 128)):
    """Matrices of equal span that differ only in the sign of a correlation, so that power cannot tell them apart."""
    truths = np.array([np.eye(size, dtype=complex)] * 2)
    truths[:, 0, -1] = 0.6 + 0.5j, -0.6 - 0.5j
    truths[:, -1, 0] = truths[:, 0, -1].conj()
    truth = truths[np.broadcast_to(np.arange(shape[1]) > 60, shape).astype(int)]
    return wishart(truth, looks), elements_of(truth)


def scattering_classes(looks, side=144):
    """A chequer of surface, double-bounce and volume scattering as T3: noisy, true, and the pixels beside an edge."""
    classes = np.array([np.diag(powers) for powers in ([1, 0.08, 0.03], [0.3, 1.5, 0.1], [0.5, 0.3, 0.25])], complex)
    classes[0, 0, 1], classes[0, 1, 0] = 0.1 + 0.05j, 0.1 - 0.05j
    rows, columns = np.indices((side, side)) // 37
    labels = (rows + 2 * columns) % 3
    edges = ndimage.maximum_filter(labels, 7) != ndimage.minimum_filter(labels, 7)
    return wishart(classes[labels], looks), elements_of(classes[labels]), edges


def wishart(truth, looks):
    draws = np.random.default_rng(1).normal(size=(*truth.shape[:-1], looks, 2)) @ [1, 1j] / 2**0.5
    vectors = np.linalg.cholesky(truth) @ draws
    return elements_of(vectors @ vectors.conj().swapaxes(-1, -2) / looks)


def entropy_and_alpha(elements):
    """Cloude and Pottier's, of a T3 matrix. Alpha is in degrees."""
    values, vectors = np.linalg.eigh(matrices_of(elements, 3), UPLO="U")
    shares = np.maximum(values, 1e-30) / values.sum(axis=-1, keepdims=True)
    alphas = np.degrees(np.arccos(np.minimum(np.abs(vectors[..., 0, :]), 1)))
    return np.array([-(shares * np.log(shares)).sum(axis=-1) / np.log(3), (shares * alphas).sum(axis=-1)])


def elements_of(matrices):
    upper = zip(*np.triu_indices(matrices.shape[-1]), strict=True)
    return np.float32([part(matrices[..., i, j]) for i, j in upper for part in (np.real, np.imag)[: 1 + (i != j)]])


def matrices_of(elements, size):
    matrices, parts = np.zeros((*elements.shape[1:], size, size), complex), iter(elements)
    for i, j in zip(*np.triu_indices(size), strict=True):
        matrices[..., i, j] = next(parts) if i == j else next(parts) + 1j * next(parts)
    return matrices
