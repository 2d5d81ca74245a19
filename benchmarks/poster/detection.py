"""ROC curves of the criteria under Gaussian, gamma and Poisson noise.

python -m benchmarks.poster.detection CONFIG FOLDER [IMAGE]
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from matplotlib.figure import Figure
from scipy.stats import rankdata

from gambid_cli.batch.templates import read_dictionary
from gambid_cli.formats.staging import staged
from gambid_cli.matching import criteria
from gambid_cli.matching.dictionary import k_means, patches_of
from gambid_cli.noise.laws import Variance
from gambid_cli.report.tables import format_rows

LAWS = ("Gaussian", "gamma", "Poisson")
PROTOCOLS = ("distinct atoms", "all atoms")
STYLES = {"GLR": "C0-", "stabilised GLR": "C0--", "correlation": "C1-", "stabilised correlation": "C1--"}
_RIVALS = 32  # Other atoms that each noisy patch is tried against.

Scores = dict[tuple[str, str, str], tuple[np.ndarray, np.ndarray]]
"""For (protocol, law, criterion), the similarity of the true pairs and of the false ones."""


@dataclass(frozen=True)
class Experiment:
    atoms: int
    patch: int
    snr_db: float
    draws: int
    distinct: float
    seed: int

    def run(self, image: np.ndarray) -> Scores:
        atoms = np.maximum(k_means(patches_of(image, self.patch, self.seed), self.atoms, self.seed), image.max() / 255)
        rng, scores = np.random.default_rng(self.seed), {}
        for law in LAWS:
            own = rng.integers(len(atoms), size=(self.draws, 1))
            others = (own + rng.integers(1, len(atoms), (self.draws, _RIVALS))) % len(atoms)
            tried = atoms[np.hstack([own, others])]
            clean, noisy, noise = self._draw(law, tried[:, :1], rng)
            is_distinct = _misfit(clean, tried[:, 1:], noise) > self.distinct
            for name, similarity in _similarities(noisy, tried, noise).items():
                true, false = similarity[:, 0], similarity[:, 1:]
                scores[PROTOCOLS[0], law, name] = true, false[is_distinct]
                scores[PROTOCOLS[1], law, name] = true, false.ravel()
        return scores

    def _draw(self, law: str, atoms: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, Variance]:
        """The atoms after a change of contrast, the same with noise at the chosen SNR, and that noise."""
        alpha, beta = rng.uniform(0.5, 1.5, (2, len(atoms), 1, 1, 1))
        clean = alpha * atoms + beta if law == "Gaussian" else beta * (atoms / atoms.mean()) ** alpha
        allowed = clean.var((-2, -1), keepdims=True) / 10 ** (self.snr_db / 10)
        if law == "Gaussian":
            return clean, rng.normal(clean, allowed.mean() ** 0.5), Variance(constant=allowed.mean())
        if law == "gamma":
            looks = 1 / np.mean(allowed / (clean**2).mean((-2, -1), keepdims=True))
            return clean, clean * rng.gamma(looks, 1 / looks, clean.shape), Variance(speckle=1 / looks)
        counts = clean / np.mean(allowed / clean.mean((-2, -1), keepdims=True))
        return counts, rng.poisson(counts).astype(float), Variance(gain=1.0)


def _misfit(patches: np.ndarray, atoms: np.ndarray, noise: Variance) -> np.ndarray:
    if noise.speckle:
        return criteria.gamma_glr(patches, atoms, noise.looks).misfit
    if noise.gain:
        return criteria.poisson_glr(patches, atoms).misfit
    return criteria.gaussian_glr(patches, atoms, noise.constant**0.5).misfit


def _similarities(patches: np.ndarray, atoms: np.ndarray, noise: Variance) -> dict[str, np.ndarray]:
    found = {"GLR": -_misfit(patches, atoms, noise), "correlation": criteria.correlation(patches, atoms)}
    if not noise.constant:  # Gaussian noise has nothing to stabilise.
        found["stabilised GLR"] = -criteria.stabilised_glr(patches, atoms, noise).misfit
        found["stabilised correlation"] = criteria.stabilised_correlation(patches, atoms, noise)
    return found


def area(true: np.ndarray, false: np.ndarray) -> float:
    """Under the ROC curve: the chance that a true pair is more alike than a false one."""
    ranks = rankdata(np.concatenate([true, false]))[: len(true)]
    return float((ranks.mean() - (len(true) + 1) / 2) / len(false))


def table(scores: Scores) -> str:
    rows = [
        {"false pairs": protocol, "noise": law}
        | {name: area(*scores[key]) if (key := (protocol, law, name)) in scores else None for name in STYLES}
        for protocol in PROTOCOLS
        for law in LAWS
    ]
    return format_rows(rows, "markdown", decimals=dict.fromkeys(STYLES, 3))


def figure(scores: Scores) -> Figure:
    drawn = Figure((10.5, 6.8), layout="constrained")
    panels = drawn.subplots(len(PROTOCOLS), len(LAWS), sharex=True, sharey=True)
    false_alarms = np.linspace(0, 1, 401)
    for (protocol, law, name), (true, false) in scores.items():
        panel = panels[PROTOCOLS.index(protocol), LAWS.index(law)]
        detections = (true[:, None] >= np.quantile(false, 1 - false_alarms)).mean(0)
        panel.plot(false_alarms, detections, STYLES[name], label=f"{name}, {area(true, false):.3f}")
        panel.set(title=f"{law} noise, {protocol}", xlim=(0, 1), ylim=(0, 1.01))
        panel.legend(loc="lower right", frameon=False)
    drawn.supxlabel("Probability of false alarm")
    drawn.supylabel("Probability of detection")
    return drawn


def main(config: str, folder: str, image: str | None = None) -> None:
    from skimage import data

    experiment = Experiment(**yaml.safe_load(Path(config).read_bytes()))
    scores = experiment.run(read_dictionary(image) if image else data.camera().astype(float))
    with staged(Path(folder, "detection.png")) as draft:
        figure(scores).savefig(draft, dpi=90)
    with staged(Path(folder, "detection.md")) as draft:
        source = Path(image).name if image else "scikit-image's camera"
        draft.write_text(f"Area under the ROC curve, with atoms from {source}:\n\n{table(scores)}\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
