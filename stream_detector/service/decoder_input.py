"""From the transport's batches to the decoder's records."""

import numpy as np

from stream_detector.events.decoding.raw_records import Records
from stream_detector.packed import NULL
from stream_detector.transport.record_format.record_table import Batch


def without_tombstones(batch: Batch) -> Batch:
    present = batch.values.lengths != NULL
    return batch if present.all() else batch.take(np.flatnonzero(present))


def records_of(batch: Batch) -> Records:
    batch = without_tombstones(batch)
    return Records(batch.values, batch.keys, batch.timestamps, batch.partitions, batch.offsets)
