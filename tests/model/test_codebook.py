import numpy as np

from stream_detector.autoencoder.codebook import Codebook


def test_an_event_midway_between_prototypes_gets_the_same_one_in_any_batch():
    random = np.random.default_rng(0)
    prototypes = random.normal(size=(64, 20)).astype(np.float32)
    midway = (prototypes[:-1] + prototypes[1:]) / 2
    distances = np.square(midway[:, None].astype(np.float64) - prototypes).sum(axis=2)
    nearest = prototypes[distances.argmin(axis=1)]
    for shift in range(13):
        batch = np.roll(midway, shift, axis=0)
        assert np.array_equal(Codebook(prototypes).nearest(batch), np.roll(nearest, shift, axis=0))
