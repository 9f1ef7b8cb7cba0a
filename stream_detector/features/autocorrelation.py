"""How alike a series' neighbouring values are, which shows its cycles and its effective sample size."""

import numpy as np

from stream_detector.arrays import Floats


def autocorrelations(centred: Floats) -> Floats:
    """At lags from 1, by the Wiener-Khinchin theorem."""
    length = 1 << (2 * len(centred) - 1).bit_length()
    products = np.fft.irfft(abs(np.fft.rfft(centred, length)) ** 2, length)
    return np.asarray(products[1 : len(centred)] / (centred @ centred))


def autocorrelation_time(centred: Floats, negligible: float) -> float:
    """`1 + 2 Σ r(lag)`, summed up to the first lag whose autocorrelation `r` is below `negligible`."""
    if not centred.any():
        return 1.0
    correlations = autocorrelations(centred)
    return float(1 + 2 * correlations[: (correlations < negligible).argmax()].sum())
