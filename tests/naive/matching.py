"""The matching criteria and the dictionary mean from their definitions, with a general-purpose optimiser."""

import numpy as np
from scipy import ndimage, optimize, special, stats


def log_likelihood(law, x, theta, parameter):
    if law == "gaussian":
        return stats.norm.logpdf(x, theta, parameter).sum()
    if law == "gamma":
        return stats.gamma.logpdf(x, parameter, scale=theta / parameter).sum()
    return (special.xlogy(x, theta) - theta).sum()


def best_fit(law, x, a, parameter=None):
    """(misfit, gain, theta) for the contrast model of the law."""
    shape = a if law == "gaussian" else np.log(a)
    shape = (shape - shape.mean()) / shape.std()

    def model(rho):
        return (
            x.mean() + x.std() * (rho[0] * shape + rho[1])
            if law == "gaussian"
            else x.mean() * np.exp(rho[0] * shape + rho[1])
        )

    best = optimize.minimize(lambda rho: -log_likelihood(law, x, model(rho), parameter), [0.0, 0.0])
    flat = log_likelihood(law, x, np.full(x.shape, x.mean()), parameter)
    return log_likelihood(law, x, x, parameter) + best.fun, -best.fun - flat, model(best.x)


def correlation_map(image, template):
    """Signed, at each position of the template's top-left pixel, over the pixels that both have."""
    height, width = template.shape
    result = np.full((image.shape[0] - height + 1, image.shape[1] - width + 1), np.nan)
    for row, col in np.ndindex(result.shape):
        window = image[row : row + height, col : col + width].astype(float)
        both = ~np.isnan(window + template)
        if both.sum() >= 0.9 * np.isfinite(template).sum():
            result[row, col] = np.corrcoef(window[both], template[both])[0, 1]
    return result


def speckle_score(x, a, knee):
    """F under white speckle of one look, where the misfit is no more than the noise explains."""
    valid = ~np.isnan(x)
    weights = (np.log(a) - ndimage.gaussian_filter(np.log(a), np.divide(a.shape, 4), truncate=8) / 2)[valid]
    x, a = x[valid].astype(float), a[valid].astype(float)
    agreement = np.corrcoef(x / (x + knee * stats.gmean(x)), weights)[0, 1]
    misfit, gain, _ = best_fit("gamma", x, a, 1.0)
    return (x.size - 2) * agreement**2 * (gain + misfit) / misfit


def posterior_mean(law, x, atoms, parameter=None):
    misfits, _, fits = zip(*(best_fit(law, x, atom, parameter) for atom in atoms), strict=True)
    return np.average(fits, 0, special.softmax(-np.array(misfits)))


def greedy_peaks(scores, shape, count):
    """The (row, col) of the template's top-left pixel at the best peaks of a score map that do not overlap."""
    scores, found = np.nan_to_num(scores), []
    scores[scores < ndimage.maximum_filter(scores, 3)] = 0
    for _ in range(count):
        row, col = np.unravel_index(scores.argmax(), scores.shape)
        found.append((row - shape[0] // 2, col - shape[1] // 2))
        scores[max(row - shape[0] + 1, 0) : row + shape[0], max(col - shape[1] + 1, 0) : col + shape[1]] = 0
    return found
