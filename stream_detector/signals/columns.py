"""The way back from the model's columns to the user's fields."""

import numpy as np

from stream_detector.arrays import Floats, Tensors
from stream_detector.features.encoder import ONE_HOT, Encoder
from stream_detector.signals.observer import Observer
from stream_detector.signals.signal import Event, Finding
from stream_detector.signals.wording import category_text

_VAGUE = 0.01


class Columns:
    """Each of the model's columns is about one field. There are four groups, in this order.

    The autoencoder's inputs are the signals' measures, then one-hot columns for common categories. The
    surprises are the signals' own, then one for each field that is missing or has a rare value.
    """

    def __init__(self, observer: Observer, encoder: Encoder) -> None:
        self._signals, self._encoder = observer.signals, encoder
        self._vocabularies = dict(zip(observer.categories, encoder.vocabularies, strict=True))
        measures = [
            (name, *column) for name, its in self._signals.items() for column in enumerate(its.measure_fields)
        ]
        surprises = [
            (name, *column)
            for name, its in self._signals.items()
            for column in enumerate(its.surprise_fields)
        ]
        one_hots = [field for field, vocabulary in self._vocabularies.items() for _ in vocabulary.common]
        inputs = [field for *_, field in measures] + one_hots or observer.categories[:1]
        self._first_one_hot = {field: inputs.index(field, len(measures)) for field in set(one_hots)}
        self._sources = dict(enumerate(measures)) | dict(enumerate(surprises, len(inputs)))
        """For the columns that come from a signal: its name, its own number for the column, and the field."""

        self.names = [*inputs, *(field for *_, field in surprises), *observer.watched]
        """Each column's field."""
        vague = [False] * len(inputs) + [self._signals[name].is_vague(own) for name, own, _ in surprises]
        self.preferences = np.where(vague + [False] * len(observer.watched), _VAGUE, 1.0)
        """Multiplies each column's share when one is chosen to give a field's reason."""
        self.fields = list(dict.fromkeys(self.names))
        positions = {field: position for position, field in enumerate(self.fields)}
        self.field_of = np.array([positions[field] for field in self.names], np.intp)
        """For each column, its position in `fields`."""
        self._by_field = np.argsort(self.field_of, kind="stable")
        self._field_starts = np.searchsorted(self.field_of[self._by_field], np.arange(len(self.fields)))
        self.of_field = np.split(self._by_field, self._field_starts[1:])
        """For each of `fields`, its columns."""

    def per_field(self, values: Floats, combine: np.ufunc = np.add) -> Floats:
        """Combine the columns of `values` that are about the same field."""
        combined: Floats = combine.reduceat(values[:, self._by_field], self._field_starts, axis=1)
        return combined

    def explain(
        self, column: int, event: Event, notes: Tensors, row: int, expected: Floats, unseen: bool
    ) -> Finding:
        """Say what is odd about one column of an event, whose notes are in `row`.

        `expected` holds the inputs that would fit the event. `unseen` says that history lacks its value.
        """
        field, is_input = self.names[column], column < self._encoder.width
        if event[field] is None and (is_input or column not in self._sources):
            return Finding(None, None, f"{field} is missing")
        if column in self._sources and not unseen:
            name, own, _ = self._sources[column]
            measure = float(self._encoder.measures(expected[None])[0, column]) if is_input else None
            return self._signals[name].explain(own, event, notes[name][row, own], measure)
        problem = "unseen in history" if unseen else "unusual for such an event" if is_input else "rare"
        return self._explain_category(field, event[field], problem, expected)

    def _explain_category(self, field: str, observed: str | bool, problem: str, expected: Floats) -> Finding:
        text = f"{field} {category_text(observed)} is {problem}"
        if field not in self._first_one_hot:
            return Finding(observed, None, text)
        common, start = self._vocabularies[field].common, self._first_one_hot[field]
        chances = expected[start : start + len(common)] / ONE_HOT
        likeliest = common[chances.argmax()]
        usual = likeliest == "true" if isinstance(observed, bool) else likeliest
        worth_saying = usual != observed and chances.max() > 0.5
        return Finding(observed, usual, f"{text}, expected {likeliest}" if worth_saying else text)
