import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_detector.features.entities import EntityTable
from stream_detector.features.hashing import hash_entities, hash_text

BLANK = {"visits": np.zeros((), np.int64)}


def visits(table, entities):
    counts = []
    for _, slots in table.visit(np.array(entities, np.uint64)):
        for slot in slots:
            table.state["visits"][slot] += 1
            counts.append(int(table.state["visits"][slot]))
    return counts


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    batches=st.lists(st.lists(st.integers(0, 30).map(lambda number: number * 8), max_size=40), max_size=6),
    capacity=st.integers(1, 40),
)
def test_eviction_does_not_depend_on_batching(batches, capacity):
    """Multiples of 8 collide in a small index."""
    entities = [entity for batch in batches for entity in batch]
    batched, single = EntityTable(BLANK, capacity), EntityTable(BLANK, capacity)
    counts = [count for batch in batches for count in visits(batched, batch)]
    assert counts == [visits(single, [entity])[0] for entity in entities]
    assert batched.size == min(len(set(entities)), capacity)
    assert batched.evictions == counts.count(1) - batched.size
    assert batched.find(batched.snapshot().hashes).tolist() == list(range(batched.size))


def test_a_flood_of_strangers_does_not_evict_a_regular():
    table = EntityTable(BLANK, 100)
    counts = visits(
        table, [entity for start in range(1, 5000, 50) for entity in (0, *range(start, start + 50))]
    )
    assert max(counts) == 100


def test_an_entity_starts_from_the_shipped_state():
    history = EntityTable(BLANK, 10)
    visits(history, [1, 1, 2])
    assert visits(EntityTable(BLANK, 10, shipped=history.snapshot()), [1, 2, 3]) == [3, 2, 1]


def test_hashes_never_change():
    """Stored models depend on these values."""
    assert hash_text(pl.Series(["card-17", "é", "", None])).tolist() == [
        0xE0AC32AE285AD525,
        0x8D9FF90281BE7160,
        0x660642D83E1E828E,
        0,
    ]


def test_the_parts_of_an_identity_do_not_run_together():
    table = pl.DataFrame({"site": ["a/b", "a", "c"], "device": ["c", "b/c", "a/b"]})
    assert len(set(hash_entities(table, ["site", "device"]))) == 3
