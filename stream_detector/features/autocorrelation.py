"""The integrated autocorrelation time, by which a series' length is divided for its effective sample size."""

from scipy.fft import irfft, next_fast_len, rfft

from stream_detector.arrays import Floats


def autocorrelation_time(centred: Floats, negligible: float) -> float:
    """`1 + 2 Σ r(lag)`, summed up to the first lag whose autocorrelation `r` is below `negligible`."""
    if not centred.any():
        return 1.0
    length = next_fast_len(2 * len(centred), real=True)
    correlations = irfft(abs(rfft(centred, length)) ** 2, length)[1 : len(centred)] / (centred @ centred)
    return float(1 + 2 * correlations[: (correlations < negligible).argmax()].sum())
