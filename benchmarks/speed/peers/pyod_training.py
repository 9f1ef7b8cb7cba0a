"""PyOD's autoencoder with its defaults, fitted on a file's numbers."""

import sys

import polars as pl
import polars.selectors as cs
from pyod.models.auto_encoder import AutoEncoder

if __name__ == "__main__":
    AutoEncoder(verbose=0).fit(pl.read_csv(sys.argv[1]).select(cs.float()).to_numpy())
