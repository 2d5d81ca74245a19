"""The engine's two kernels, from their formulas. Images have a margin, so that neither meets an edge."""

import numpy as np
from scipy import fft, ndimage

from gambid_cli.methods.gambid import wiener


def weighted_mean(guides, values, own, precision, rule, taps, cautious):
    """Of (image, channel, row, column). Gives the mean, and the share of the noise's deviation that it has left."""

    def to_pixels(cells):
        return np.kron(cells, np.ones((2, 2)))

    weights, samples = [], []
    for (image, down, across), prior, steepness in zip(rule.offsets, rule.priors, rule.steepness, strict=True):
        squares = np.mean((np.roll(guides[image], (-down, -across), (1, 2)) - guides[own]) ** 2, axis=0)
        cells = squares.reshape(len(squares) // 2, 2, -1, 2).mean((1, 3))
        distance = ndimage.correlate(cells, np.outer(taps, taps))
        excess = np.maximum(distance * precision[::2, ::2] * steepness - rule.allowance, 0)
        weight = prior * np.maximum(1 - excess / 8, 0) ** 8
        weights.append(to_pixels((ndimage.minimum_filter if cautious else ndimage.uniform_filter)(weight, 3)))
        samples.append(np.roll(values[image], (-down, -across), (1, 2)))
    weights = np.array([*weights, np.max(weights, axis=0) * rule.own_share + rule.least_own_weight])
    weights /= weights.sum(axis=0)
    return np.sum(weights[:, None] * [*samples, values[own]], axis=0), np.sqrt(np.sum(weights**2, axis=0))


def wiener_pass(noisy, latest, first, spread, precision, rule):
    size, sums, weights = rule.size, np.zeros(noisy.shape), np.zeros(noisy.shape)
    table = np.float64(rule.table).T.reshape(-1, size, size)
    for row in range(0, noisy.shape[0] - size + 1, rule.stride):
        for col in range(0, noisy.shape[1] - size + 1, rule.stride):
            block, centre = np.s_[row : row + size, col : col + size], (row + size // 2, col + size // 2)
            spectra = fft.dctn([noisy[block], latest[block], first[block]], axes=(1, 2), norm="ortho")
            estimate, residue = _shrunk(spectra, np.log(spread[centre]) + 1.5, precision[centre], rule, table)
            window = np.outer(rule.taper, rule.taper) / residue
            sums[block] += window * fft.idctn(estimate, norm="ortho")
            weights[block] += window
    return sums / weights


def _shrunk(spectra, log_spread, precision, rule, table):
    own, near = np.tensordot([rule.own_mix, rule.near_mix], spectra, 1) ** 2
    near *= table[wiener.PRECISION]
    detail = min(np.log(near.mean() * precision + 0.02) / 2 + 1, wiener.MOST_DETAIL)
    around = ndimage.correlate(near, np.ones((3, 3)), mode="constant")
    signal = own * table[wiener.OWN] + around * table[wiener.NEAR]
    signal *= np.exp(log_spread * rule.boost[0] + detail * rule.boost[1]) * precision
    gain = 1 - 1 / (1 + signal + rule.sharpening * signal**2)
    trust, keep_latest, keep_first = (
        np.tensordot([1, log_spread, detail], table[at : at + 3], 1)
        for at in (wiener.TRUST, wiener.KEEP_LATEST, wiener.KEEP_FIRST)
    )
    noisy, latest, first = spectra
    trusted = latest + np.clip(trust, 0, wiener.MOST_TRUST) * (noisy - latest)
    estimate = gain * trusted + (1 - gain) * (keep_latest * latest + keep_first * first)
    estimate[0, 0] = latest[0, 0] + rule.mean_share * (noisy[0, 0] - latest[0, 0])
    return estimate, rule.least_residue + np.sum(gain**2 * table[wiener.VARIANCE])
