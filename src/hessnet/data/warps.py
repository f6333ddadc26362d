"""A second view of a skewed or long-tailed input, in which its values are evenly spread."""

import numpy as np

from hessnet import tuning


def choose_warp(values: np.ndarray) -> tuple[float, float] | None:
    """The centre and width that make asinh((x − centre) / width) most like a Gaussian.

    None if the values are near enough to one already. The choice follows shifts and scalings.
    """
    plain = _lopsidedness(values)
    if not plain > tuning.WARP_FROM or len(np.unique(values)) < 5:
        return None
    median = np.median(values)
    distances = np.abs(values - median)
    spread = np.median(distances[distances > 0])
    if values.std() > tuning.SWAMPED * spread > np.quantile(distances, 0.9):
        return float(median), float(tuning.SWAMPED_WIDTH * spread)  # or typos squash all the rest
    widths = np.geomspace(*tuning.WARP_WIDTHS)
    choices = [(median, width * spread) for width in widths[widths > 0.5]]
    long_side_up = np.mean((values - values.mean()) ** 3) > 0
    choices += [(values.min() if long_side_up else values.max(), w * spread) for w in widths[::-1]]
    scores = [_lopsidedness(warped(values, *choice)) for choice in choices]
    # Of those that are nearly as good as the best, the first bends the least.
    best = next(i for i, score in enumerate(scores) if score <= 1.1 * min(scores) + 0.01)
    return (float(choices[best][0]), float(choices[best][1])) if scores[best] < plain / 2 else None


def warped(values: np.ndarray, centre: object, width: object) -> np.ndarray:
    return np.arcsinh((values - centre) / width)


def _lopsidedness(values: np.ndarray) -> float:
    """Squared skewness plus a quarter of squared excess kurtosis, as in Jarque and Bera's test."""
    centred = values - values.mean()
    squares = centred * centred
    variance = squares.mean() or 1.0
    skewness = (squares @ centred) / len(values) / variance**1.5
    kurtosis = (squares @ squares) / len(values) / variance**2
    return float(skewness**2 + max(kurtosis - 3, 0) ** 2 / 4)
