"""python -m benchmarks.codes DATA: print how well codes classify, reconstruct and cluster, in Markdown."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import trainer
from stream_detector import Detector
from stream_detector.arrays import Array, Floats
from stream_detector.features.encoder import clipped
from trainer.latent_codes import encode

Figures = dict[str, tuple[float, float]]
"""For each figure, the code's and that of as many principal components."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder for each set")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    print("| Set | Figure | Code, mean | Code, range | PCA |\n|---|---|---:|---:|---:|")
    for name in options.sets:
        runs = [SETS[name](options.data / name, seed) for seed in range(options.seeds)]
        for figure in runs[0]:
            ours, theirs = np.array([run[figure] for run in runs]).T
            show = ("{:.2%}" if ours.max() <= 1 else "{:,.0f}").format
            cells = show(ours.mean()), f"{show(ours.min())} to {show(ours.max())}", show(theirs.mean())
            print(f"| {name} | {figure} |", " | ".join(cells), "|", flush=True)


def _digits(folder: Path, seed: int) -> Figures:
    history, events = (pl.read_csv(folder / f"{name}.csv.gz") for name in ("train", "test"))
    with tempfile.TemporaryDirectory() as place:
        model = trainer.train(history, place, ignore="digit", layers=[128, 23], seed=seed).model
        codes = [encode(table, place).to_numpy() for table in (history, events)]
    known, pixels = (table[model.observer.numbers].to_numpy().astype(float) for table in (history, events))
    assert len(model.observer.numbers) == history.width - 1, "the error must cover every pixel"
    components = PCA(23, random_state=seed).fit(known)
    projected = [components.transform(known), components.transform(pixels)]

    classifiers = {
        "5 neighbours": KNeighborsClassifier,
        "neural network": lambda: make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)),
        "logistic regression": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    }

    def accuracy(classifier: Callable[[], KNeighborsClassifier], fitted: Floats, tested: Floats) -> float:
        learned = classifier().fit(fitted, history["digit"].to_numpy())
        return float(learned.score(tested, events["digit"].to_numpy()))

    figures = {
        f"Accuracy, {name}": (accuracy(classifier, *codes), accuracy(classifier, *projected))
        for name, classifier in classifiers.items()
    }
    explanation = Detector(model).score(events).explanation
    assert explanation
    inputs = clipped(explanation.encoded.inputs)
    ours = model.encoder.measures(model.scorer.autoencoder.network.reconstruct(inputs))
    theirs = components.inverse_transform(projected[1])
    errors = np.square(ours - pixels).mean(), np.square(theirs - pixels).mean()
    return {**figures, "Mean squared error of a pixel, 0 to 255": errors}


def _days(folder: Path, seed: int) -> Figures:
    days = pl.read_csv(folder / "days.csv")
    counts = days[:, 4:]
    shares, agreement = counts / counts.sum_horizontal(), partial(_agreement, days["workingday"].to_numpy())
    projected = PCA(2).fit_transform(shares.to_numpy())
    theirs = agreement(KMeans(2, n_init=5, random_state=seed).fit_predict(projected))
    figures = {}
    for activation in ("selu", "relu"):
        with tempfile.TemporaryDirectory() as place:
            trainer.train(shares, place, layers=[12, 6, 2], activation=activation, seed=seed)
            ours = agreement(encode(shares, place, clusters=2, seed=seed)["cluster"].to_numpy())
        figures[f"Two clusters against working days, {activation}"] = ours, theirs
    return figures


def _agreement(truth: Array, clusters: Array) -> float:
    same = float(np.mean(truth == clusters))
    return max(same, 1 - same)


SETS = {"mnist_5_6": _digits, "bikeshare": _days}

if __name__ == "__main__":
    main()
