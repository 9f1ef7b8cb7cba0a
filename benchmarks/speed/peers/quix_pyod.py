"""Quix Streams and a PyOD autoencoder, which scores in a batching sink."""

import sys
import uuid
from operator import itemgetter

import numpy as np
import polars as pl
import torch
from pyod.models.auto_encoder import AutoEncoder
from quixstreams import Application
from quixstreams.sinks import BatchingSink, SinkBatch

NUMBERS = [f"v{at}" for at in range(12)]


class Scoring(BatchingSink):
    def __init__(self, model: AutoEncoder, app: Application) -> None:
        super().__init__()
        self._model, self._producer, self._alerts = model, app.get_producer(), app.topic("alerts")

    def write(self, batch: SinkBatch) -> None:
        events = [item.value for item in batch]
        scores = self._model.decision_function(np.array(list(map(itemgetter(*NUMBERS), events))))
        for row in np.flatnonzero(scores > self._model.threshold_):
            self._producer.produce(self._alerts.name, self._alerts.serialize(value=events[row]).value)
        self._producer.flush()


def main(brokers: str, topic: str, count: int, history: str) -> None:
    torch.set_num_threads(1)
    model = AutoEncoder(contamination=0.001, epoch_num=1, batch_size=4096, verbose=0)
    model.fit(pl.read_parquet(history, columns=NUMBERS, n_rows=20_000).to_numpy())
    app = Application(
        brokers,
        consumer_group=str(uuid.uuid4()),
        auto_offset_reset="earliest",
        commit_every=20_000,
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        loglevel="WARNING",
    )
    app.dataframe(app.topic(topic)).sink(Scoring(model, app))
    app.run(count=count, collect=False)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
