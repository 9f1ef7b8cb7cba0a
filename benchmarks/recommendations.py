"""python -m benchmarks.recommendations DATA: collaborative filtering on UCI Online Retail, in Markdown."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import trainer
from stream_detector import Detector
from stream_detector.model.model import Model

ENTITY, ITEM = "CustomerID", "StockCode"
_ROLES: dict[str, Any] = {
    "kind": "transactions",
    "entity": [ENTITY],
    "time": "InvoiceDate",
    "ignore": ["InvoiceNo"],
}
_TOP = 10
_LAST_MONTH = "2011-10"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the folder online_retail")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    history, events = (
        pl.read_csv(options.data / "online_retail" / f"{name}.csv.gz", infer_schema=False)
        for name in ("history", "events")
    )
    real = _first_visits(history, events)
    decoys = _decoys(history, real, np.random.default_rng(options.seed))
    with tempfile.TemporaryDirectory() as plain, tempfile.TemporaryDirectory() as folder:
        without = trainer.train(history, plain, seed=options.seed, categorical=[ITEM], **_ROLES).model
        model = trainer.train(history, folder, seed=options.seed, item=ITEM, **_ROLES).model
        listed = trainer.recommend(folder, top=_TOP).rename({"entity": ENTITY, "item": ITEM})

    print(f"| Figure, over {real[ENTITY].n_unique():,} customers | Value |\n|---|---:|")
    print(f"| Precision at 10 of `recommend` | {_precision(listed, real):.3f} |")
    print(
        f"| Precision at 10 of last month's best sellers | {_precision(_best_sellers(history), real):.3f} |"
    )
    print(f"| AUROC of real new items against decoys, with `--item` | {_auroc(model, real, decoys):.3f} |")
    print(f"| The same without `--item` | {_auroc(without, real, decoys):.3f} |")


def _first_visits(history: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """The events in which a known customer first buys a known item."""
    known = events.filter(pl.col(field).is_in(history[field].implode()) for field in (ENTITY, ITEM))
    new = known.join(history, [ENTITY, ITEM], how="anti", maintain_order="left")
    return new.unique([ENTITY, ITEM], keep="first", maintain_order=True)


def _decoys(history: pl.DataFrame, real: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """The same events, each with an item drawn by popularity from those that the customer never bought."""
    bought = set(pl.concat([history, real]).select(ENTITY, ITEM).iter_rows())
    sold, items = history[ITEM].to_list(), []
    for customer in real[ENTITY]:
        while (customer, item := sold[random.integers(len(sold))]) in bought:
            continue
        bought.add((customer, item))
        items.append(item)
    return real.with_columns(pl.Series(ITEM, items))


def _best_sellers(history: pl.DataFrame) -> pl.DataFrame:
    lately = history.filter(pl.col("InvoiceDate") >= _LAST_MONTH)
    ranked = lately.group_by(ITEM).agg(buyers=pl.col(ENTITY).n_unique())
    offers = history.select(ENTITY).unique().join(ranked.top_k(500, by=["buyers", ITEM]), how="cross")
    unbought = offers.join(history, [ENTITY, ITEM], how="anti")
    return unbought.sort("buyers", ITEM, descending=True).group_by(ENTITY).head(_TOP)


def _precision(listed: pl.DataFrame, real: pl.DataFrame) -> float:
    return listed.join(real, [ENTITY, ITEM]).height / (_TOP * real[ENTITY].n_unique())


def _auroc(model: Model, real: pl.DataFrame, decoys: pl.DataFrame) -> float:
    """Of the detector's whole score. Each stream is scored from the trained state."""
    scores = np.concatenate([Detector(model).score(events).scores for events in (real, decoys)])
    return float(roc_auc_score(np.arange(len(scores)) >= real.height, scores))


if __name__ == "__main__":
    main()
