"""BM3D's two steps, block by block."""

import numpy as np


def block_distances(image, row, col, window):
    """From the reference at the centre of the window whose corner is given, to each block in it."""
    reference = image[row + window // 2 :, col + window // 2 :][:8, :8]
    return np.array(
        [[np.sum((image[row + y :, col + x :][:8, :8] - reference) ** 2) for x in range(window)] for y in range(window)]
    )


def haar(size):
    if size == 1:
        return np.ones((1, 1))
    return np.vstack([np.kron(haar(size // 2), [1, 1]), np.kron(np.eye(size // 2), [1, -1])]) / np.sqrt(2)


def collaborate(noisy, pilot, groups, basis, autocovariance, factor):
    """Each group is a list of block corners. Variances come from the covariance matrix of all of its pixels."""
    sums, weights = np.zeros(noisy.shape), np.zeros(noisy.shape)
    lags, centre = np.pad(autocovariance, max(noisy.shape)), len(autocovariance) // 2 + max(noisy.shape)
    kaiser = np.outer(np.kaiser(8, 2), np.kaiser(8, 2)).ravel()
    forward = np.kron(haar(len(groups[0])), np.kron(basis, basis))
    inverse = np.linalg.inv(forward)
    for corners in groups:
        rows, columns = np.array([(y + i, x + j) for y, x in corners for i in range(8) for j in range(8)]).T
        covariance = lags[centre + np.subtract.outer(rows, rows), centre + np.subtract.outer(columns, columns)]
        variance = np.sum(forward @ covariance * forward, axis=1)
        coefficients = forward @ noisy[rows, columns]
        if pilot is None:
            gain = 1.0 * (coefficients**2 > factor * variance)
        else:
            signal = (forward @ pilot[rows, columns]) ** 2
            gain = signal / (signal + factor * variance)
        gain[0] = 1
        weight = np.tile(kaiser, len(corners)) / np.sum(gain**2 * variance)
        np.add.at(sums, (rows, columns), weight * (inverse @ (gain * coefficients)))
        np.add.at(weights, (rows, columns), weight)
    return sums / np.where(weights > 0, weights, 1)
