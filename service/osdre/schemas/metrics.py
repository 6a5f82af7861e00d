"""Which way a metric of the watched model gets worse, and how much of that matters."""

LEAST_LOSS = 0.15
"""Of the errors that were expected. With many labels, far less is significant."""


def errors_of(metric: str, figure: float) -> float:
    """A metric's figure on a scale on which less is better. It is its own inverse."""
    return figure if metric in ("mae", "rmse") else 1 - figure
