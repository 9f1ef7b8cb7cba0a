"""History as a signal sees it when it is fitted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar, cast

import numpy as np
import polars as pl

from stream_detector.arrays import Floats, Integers
from stream_detector.autoencoder.network import Network
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.features.encoder import Encoder
from stream_detector.features.hashing import anonymous, distinct_hashes, hash_entities
from stream_detector.features.shortening import shortened_columns
from stream_detector.features.values import Values
from stream_detector.settings.training import Roles
from stream_detector.signals.signal import Batch, Output, Signal

if TYPE_CHECKING:
    from stream_detector.signals.transactions.affinity import Affinity

ROW = "@row"
"""A column with each event's place in the source, from 0."""
_ENTITY = "@entity"
_MOST_ROWS, _MOST_CELLS = 400_000, 4_000_000
_FEWEST_ENTITIES = 100

Wanted = TypeVar("Wanted", bound=Signal)


class Networks(Protocol):
    """The fitting that needs torch. The trainer provides it, so that the service installs without torch."""

    def fit_embeddings(self, item: str) -> "Affinity": ...

    def fit_events(self, signals: list[Signal]) -> tuple[Encoder, Autoencoder]:
        """The model's own encoder and autoencoder, fitted on the measures of these signals."""

    def fit_windows(self, windows: Floats) -> tuple[Network, Floats]:
        """A denoising network for these rows, and the matrix that whitens its residuals."""


class EntitySample(NamedTuple):
    values: Values
    """Entity by entity, and each one's events in order."""
    slots: Integers
    """Numbers the entities from 0."""


@dataclass
class TrainingSet:
    roles: Roles
    numbers: list[str]
    categories: list[str]
    rows: int
    seed: int
    batches: Callable[[], Iterator[pl.DataFrame]]
    """Yields all the normal events in time order, as typed columns and `ROW`."""
    networks: Networks
    signals: dict[type[Signal], Signal] = field(default_factory=dict)
    """The kind's earlier signals, as fitted."""

    @property
    def entity_noun(self) -> str:
        """What a reason calls an entity, such as "card"."""
        return " and ".join(self.roles.entity) or "series"

    def fitted(self, signal: type[Wanted]) -> Wanted:
        return cast(Wanted, self.signals[signal])

    def replayed(self, *signals: Signal) -> Batch:
        """What these signals make of the sample, from blank state."""
        values, slots = self.sample
        outputs = {type(signal): signal.new_output(len(slots)) for signal in signals}
        batch = Batch(values, slots, np.ones(values.categories.shape, np.float32), outputs, {}, 0.0)
        for signal in signals:
            state = {name: np.repeat(row[None], slots[-1] + 1, axis=0) for name, row in signal.state.items()}
            signal.update(batch, state, outputs[type(signal)])
        return batch

    def output_of(self, signal: Signal) -> Output:
        return self.replayed(signal).outputs[type(signal)]

    def only(self, *signals: type[Signal]) -> list[Signal]:
        return [self.signals[signal] for signal in signals if signal in self.signals]

    @cached_property
    def sample(self) -> EntitySample:
        """A bounded sample that holds whole entities, since a habit shows only in a sequence of events.

        It takes the entities with the lowest hashes, and no one of them may fill it. An event with no entity
        counts as an entity of its own, as it does when it is scored.
        """
        kept: list[pl.DataFrame] = []
        for columns in self.batches():
            most = min(_MOST_ROWS, _MOST_CELLS // (columns.width - 1))
            entities = hash_entities(columns, self.roles.entity)
            unnamed = anonymous(entities, self.roles.entity)
            entities[unnamed] = distinct_hashes(columns[ROW].to_numpy()[unnamed])
            named = shortened_columns(columns).with_columns(pl.Series(_ENTITY, entities))
            if kept and kept[0].height == most and kept[0][_ENTITY].n_unique() >= _FEWEST_ENTITIES:
                named = named.filter(pl.col(_ENTITY) <= kept[0][_ENTITY][-1])
            sample = pl.concat([*kept, named]).sort(_ENTITY, maintain_order=True)
            if sample.height > most:
                share = most // min(sample[_ENTITY].n_unique(), _FEWEST_ENTITIES)
                sample = sample.filter(pl.int_range(pl.len()).over(_ENTITY) < share)
            kept = [sample.head(most)]
        values = Values.of(kept[0], self.roles, self.numbers, self.categories)
        return EntitySample(values, kept[0][_ENTITY].rle_id().to_numpy().astype(np.int32))


def events_before(slots: Integers) -> Integers:
    """For rows that are sorted by entity, how many rows of the same entity come before each."""
    return np.arange(len(slots)) - slots.searchsorted(slots)
