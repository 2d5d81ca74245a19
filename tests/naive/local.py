"""The window filters and SRAD for pure speckle, pixel by pixel from the papers' formulas."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def over_windows(rule, image, window, *settings):
    windows = sliding_window_view(np.pad(np.float64(image), window // 2, "symmetric"), (window, window))
    result = np.full(image.shape, np.nan)
    for at in zip(*np.nonzero(~np.isnan(image)), strict=True):
        result[at] = rule(windows[at], float(image[at]), *settings)
    return result


def moments(pixels):
    valid = pixels[~np.isnan(pixels)]
    return valid.mean(), valid.var(ddof=1) if valid.size > 1 else 0.0


def contrast(pixels):
    mean, variance = moments(pixels)
    return variance / mean**2


def mmse(pixels, centre, speckle):
    mean, variance = moments(pixels)
    gain = max(0, (variance - speckle * mean**2) / ((1 + speckle) * variance)) if variance else 0
    return mean + gain * (centre - mean)


def boxcar(pixels, centre, looks):
    return np.nanmean(pixels)


def median(pixels, centre, looks):
    return np.nanmedian(pixels)


def lee(pixels, centre, looks):
    mean, ci2 = np.nanmean(pixels), contrast(pixels)
    return mean if ci2 < 1 / looks else mean + (1 - 1 / looks / ci2) * (centre - mean)


def kuan(pixels, centre, looks):
    return mmse(pixels, centre, 1 / looks)


def frost(pixels, centre, looks, damping=0.1):
    distances = np.hypot(*(np.indices(pixels.shape) - len(pixels) // 2))
    weights = np.exp(-damping * contrast(pixels) * distances) * ~np.isnan(pixels)
    return np.nansum(weights * pixels) / weights.sum()


def gamma_map(pixels, centre, looks):
    mean, ci2 = np.nanmean(pixels), contrast(pixels)
    if ci2 <= 1 / looks:
        return mean
    if ci2 >= 2 / looks:
        return centre
    a = (1 + 1 / looks) / (ci2 - 1 / looks)
    b = a - looks - 1
    return (b * mean + np.sqrt((b * mean) ** 2 + 4 * a * looks * mean * centre)) / (2 * a)


def enhanced_lee(pixels, centre, looks, damping=1.0):
    ci, cu, cmax = np.sqrt([contrast(pixels), 1 / looks, 1 + 2 / looks])
    weight = 1 if ci <= cu else 0 if ci >= cmax else np.exp(-damping * (ci - cu) / (cmax - ci))
    return weight * np.nanmean(pixels) + (1 - weight) * centre


def combined_lee(pixels, centre, looks, additive=0.0):
    mean, variance = moments(pixels)
    scene = max(0, (variance - mean**2 / looks - additive) / (1 + 1 / looks))
    return mean + scene / (scene + mean**2 / looks + additive) * (centre - mean)


def refined_lee(pixels, centre, looks):
    blocks = [pixels[i : i + 3, j : j + 3] for i in (0, 2, 4) for j in (0, 2, 4)]
    contrasts = sorted(contrast(block) for block in blocks if not np.isnan(block).any())
    speckle = np.mean(contrasts[:5]) if contrasts else 1 / looks
    if np.isnan(pixels).any():
        return mmse(pixels, centre, speckle)
    y, x = np.indices((7, 7))
    sides = {3: x <= 3, 5: x >= 3, 2: x >= y, 6: x <= y, 1: y <= 3, 7: y >= 3, 0: x + y <= 6, 8: x + y >= 6}
    means = [block.mean() for block in blocks]
    first, second = max([(3, 5), (2, 6), (1, 7), (0, 8)], key=lambda pair: abs(means[pair[0]] - means[pair[1]]))
    nearer = first if abs(means[first] - means[4]) < abs(means[second] - means[4]) else second
    return mmse(pixels[sides[nearer]], centre, speckle)


def lee_sigma(pixels, centre, looks, low, high, deviation, bright):
    def around(i, j):
        return pixels[len(pixels) // 2 + i - 1 :, len(pixels) // 2 + j - 1 :][:3, :3]

    neighbours = [around(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    if centre > bright and any(block[1, 1] > bright and (block > bright).sum() > 5 for block in neighbours):
        return centre
    prior = mmse(around(0, 0), centre, 1 / looks)
    chosen = pixels[(pixels >= low * prior) & (pixels <= high * prior)]
    return mmse(chosen, centre, deviation**2) if chosen.size else centre


def srad(image, looks, steps, time_step=0.5):
    """Yu and Acton's gradient and Laplacian form, on an image that wraps round."""
    for step in range(steps):
        shifts = [(1, 0), (-1, 0), (1, 1), (-1, 1)]
        north, south, west, east = gaps = [np.nan_to_num(np.roll(image, *shift) - image) for shift in shifts]
        gradient, laplacian = sum(gap**2 for gap in gaps) / image**2, sum(gaps) / image
        q2 = (gradient / 2 - laplacian**2 / 16) / (1 + laplacian / 4) ** 2
        q02 = np.exp(-step * time_step / 3) / looks
        c = np.nan_to_num(np.clip(1 / (1 + (q2 - q02) / (q02 * (1 + q02))), 0, 1))
        image = image + time_step / 4 * (c * (north + west) + np.roll(c, -1, 0) * south + np.roll(c, -1, 1) * east)
    return image
