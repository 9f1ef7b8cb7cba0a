"""How much less a series tells because its neighbouring values are alike."""

from scipy.fft import irfft, next_fast_len, rfft

from stream_detector.arrays import Floats


def rows_worth_one(centred: Floats, negligible: float) -> float:
    """How many neighbours are worth one independent value. Correlations count until one is `negligible`."""
    if not centred.any():
        return 1.0
    length = next_fast_len(2 * len(centred), real=True)
    correlations = irfft(abs(rfft(centred, length)) ** 2, length)[1 : len(centred)] / (centred @ centred)
    return float(1 + 2 * correlations[: (correlations < negligible).argmax()].sum())
