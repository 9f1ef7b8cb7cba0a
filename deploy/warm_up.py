"""Fill numba's cache while the image is built, so that a read-only container compiles nothing as it starts.

Which loops are compiled, and for which types, depends on the model, so this runs one of each shape.
"""

import tempfile

import numpy as np
import polars as pl

from stream_detector.detection.detector import Detector
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.decoding.raw_records import Records
from stream_detector.model.folder import load
from stream_detector.packed import Packed
from stream_detector.simulation.events import simulate
from stream_detector.transport.record_format import packing, unpacking
from trainer import train

EVENTS = 1500
ENTITIES = 5


def warm_up() -> None:
    payments, readings = (
        simulate(kind, EVENTS, anomalies=0.02, entities=ENTITIES).drop("anomaly_kind")
        for kind in ("transactions", "sensors")
    )
    channels = readings.unpivot(["flow", "pressure"], index=["time", "device", "is_anomaly"]).sort("time")
    _serve(payments)
    _serve(payments, kind="transactions", entity="card", item="merchant")
    _serve(readings, kind="sensors", entity="device")
    cycle = (pl.int_range(pl.len()) // ENTITIES / 3).sin()  # it follows no clock, so its shape is learned
    _serve(readings.with_columns(flow=cycle), kind="sensors", entity="device")
    _serve(channels, kind="sensors", entity="device", channel="variable")
    unpacking.warm_up()
    empty = Packed.of([b""])
    packing.key_hashes(empty)
    packing.pack(empty, empty, empty, np.zeros(1, np.int64))


def _serve(events: pl.DataFrame, **roles: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        train(events, folder, time="time", label="is_anomaly", **roles)
        detector = Detector(load(folder))
    decoder = Decoder(detector.schema)
    decoder.warm_up()
    detector.warm_up()
    lines = events.write_ndjson().encode().splitlines()
    for batch in (lines[:1], lines[1:]):  # arrays of one row have another layout, which is another type
        detector.detect(decoder.decode(Records.of(Packed.of(batch)))).alerts()
    detector.silences(0, 0)
    detector.restore(0, detector.checkpoint(0))


if __name__ == "__main__":
    warm_up()
