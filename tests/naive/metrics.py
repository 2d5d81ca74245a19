"""The scores, straight from their formulas, on whole float64 images."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def ssim_terms(x, y, peak):
    bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    weights = bell / bell.sum()

    def blur(image):
        return sliding_window_view(sliding_window_view(image, 11, axis=0) @ weights, 11, axis=1) @ weights

    mx, my = blur(x), blur(y)
    vx, vy, cxy = blur(x * x) - mx**2, blur(y * y) - my**2, blur(x * y) - mx * my
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    return (2 * mx * my + c1) / (mx**2 + my**2 + c1), (2 * cxy + c2) / (vx + vy + c2)


def ssim(x, y, peak):
    luminance, structure = ssim_terms(x.astype(float), y.astype(float), peak)
    return np.nanmean(luminance * structure)


def ms_ssim(x, y, peak):
    pair, product = np.array([x, y], float), 1.0
    for scale, exponent in enumerate((0.0448, 0.2856, 0.3001, 0.2363, 0.1333)):
        luminance, structure = ssim_terms(*pair, peak)
        product *= max(np.mean(structure * luminance if scale == 4 else structure), 0) ** exponent
        rows, columns = pair.shape[1] // 2, pair.shape[2] // 2
        pair = pair[:, : 2 * rows, : 2 * columns].reshape(2, rows, 2, columns, 2).mean((2, 4))
    return product


def edge_preservation(x, y):
    laplacians = [a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[1:-1, 1:-1] for a in (x, y)]
    return np.corrcoef(*(laplacian.ravel() for laplacian in laplacians))[0, 1]


def lag_correlation(image, lag):
    first = np.concatenate([image[:-lag].ravel(), image[:, :-lag].ravel()])
    second = np.concatenate([image[lag:].ravel(), image[:, lag:].ravel()])
    return np.corrcoef(first, second)[0, 1]


def summed_steps(intensity):
    amplitude = np.sqrt(intensity)
    return (amplitude[:-1] / amplitude[1:]).sum() + (amplitude[:, :-1] / amplitude[:, 1:]).sum()


def box(image, row, col, height, width):
    return image[row : row + height, col : col + width]


def thesis_cnr(image, flat, edges):
    return np.mean([box(image, row - 2, col - 2, 5, 5).std() for row, col in edges]) / box(image, *flat).std()


def two_region_cnr(image, first, second):
    a, b = box(image, *first), box(image, *second)
    return abs(a.mean() - b.mean()) / np.sqrt(a.var() + b.var())
