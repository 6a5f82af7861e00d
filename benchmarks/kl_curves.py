"""A monitor's KL on the three streams of the OS-DRE paper's appendix C.4, beside the truth."""

import matplotlib.pyplot as plt
import numpy as np

import osdre
from benchmarks.common import print_table
from benchmarks.monitoring import monitoring

COLUMNS, STEPS, WINDOW_ROWS, SEEDS = 10, np.arange(21), 1000, 3


def linear_drift(step, _):
    return np.full(COLUMNS, 0.05 * step), 1 - 0.025 * step


def noise(step, _):
    return np.zeros(COLUMNS), 1 + 0.1 * step


def controlled(step, rng):
    direction = rng.normal(size=COLUMNS)
    return direction / np.linalg.norm(direction) * np.sqrt(2 * step), 1


STREAMS = {
    "Linearly drifting Gaussian": linear_drift,
    "Progressive noise": noise,
    "Controlled divergence": controlled,
}


def curve(stream, seed):
    """(truth, estimate, low, high) at each step."""
    rng, found = np.random.default_rng(seed), []
    with monitoring(osdre.baseline(rng.normal(size=(20_000, COLUMNS)))) as ingest:
        for step in STEPS:
            mean, variance = stream(step, rng)
            truth = (mean @ mean + COLUMNS * (variance - 1 - np.log(variance))) / 2
            (window,) = ingest(rng.normal(mean, variance**0.5, (WINDOW_ROWS, COLUMNS))).windows
            found.append((truth, window.kl, *window.kl_interval))
    return np.transpose(found)


def measure(panels):
    for panel, (name, stream) in zip(panels, STREAMS.items(), strict=True):
        curves = [curve(stream, seed) for seed in range(SEEDS)]
        truth, kl, low, high = curves[0]
        panel.fill_between(STEPS, low, high, alpha=0.25, linewidth=0, label="95% interval")
        panel.plot(STEPS, kl, ".-", label="osdre")
        panel.plot(STEPS, truth, "k--", linewidth=1, label="Truth")
        panel.set(title=name, xlabel="Window", xticks=STEPS[::5])
        errors = (np.abs(each[1] - truth).mean() / truth.mean() for each in curves)
        yield name, f"{truth.max():.1f}", ", ".join(f"{error:.1%}" for error in errors)


if __name__ == "__main__":
    figure, panels = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
    print_table(["Stream", "Last KL", "Mean error over mean KL, by seed"], measure(panels))
    panels[0].set(ylabel="KL, nats")
    panels[0].legend(frameon=False)
    figure.savefig("docs/kl-curves.png", dpi=90)
