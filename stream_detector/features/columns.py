"""The way back from the model's columns to the user's fields."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.features.context import Event, Finding
from stream_detector.features.encoder import ONE_HOT, Encoder
from stream_detector.features.observer import Observer


class Columns:
    """The inputs and then the surprises, each of which speaks for one field."""

    def __init__(self, observer: Observer, encoder: Encoder) -> None:
        self._context, self._encoder = observer.context, encoder
        self._vocabularies = dict(zip(observer.categories, encoder.vocabularies, strict=True))
        one_hots = [field for field, vocabulary in self._vocabularies.items() for _ in vocabulary.common]
        self._inputs = self._context.measure_fields + one_hots or observer.categories[:1]
        self._first_input = {field: self._inputs.index(field) for field in set(one_hots)}
        self._surprises = self._context.surprise_fields

        self.names = [*self._inputs, *self._surprises, *observer.watched]
        self.fields = list(dict.fromkeys(self.names))
        positions = {field: position for position, field in enumerate(self.fields)}
        self.field_of = np.array([positions[field] for field in self.names], np.intp)
        """For each column, its position in `fields`."""
        self._by_field = np.argsort(self.field_of, kind="stable")
        self._field_starts = np.searchsorted(self.field_of[self._by_field], np.arange(len(self.fields)))
        self.of_field = np.split(self._by_field, self._field_starts[1:])

    def per_field(self, values: Floats, combine: np.ufunc = np.add) -> Floats:
        """A column per model column to a column per field."""
        combined: Floats = combine.reduceat(values[:, self._by_field], self._field_starts, axis=1)
        return combined

    def explain(self, column: int, event: Event, notes: Floats, expected: Floats, unseen: bool) -> Finding:
        """`expected` holds the inputs that the model would have expected of this event."""
        field = self.names[column]
        surprise = column - len(self._inputs)
        if event[field] is None:
            return Finding(None, None, f"{field} is missing")
        if column < len(self._encoder.centres):
            measure = expected[column] * self._encoder.scales[column] + self._encoder.centres[column]
            return self._context.explain_measure(column, event, notes, float(measure))
        if 0 <= surprise < len(self._surprises) and not unseen:
            return self._context.explain_surprise(surprise, event, notes)
        verdict = "unseen in history" if unseen else "rare" if surprise >= 0 else "unusual for such an event"
        return self._category(field, event[field], verdict, expected)

    def _category(self, field: str, observed: str | bool, verdict: str, expected: Floats) -> Finding:
        text = f"{field} {str(observed).lower() if isinstance(observed, bool) else observed} is {verdict}"
        if field not in self._first_input:
            return Finding(observed, None, text)
        common, start = self._vocabularies[field].common, self._first_input[field]
        chances = expected[start : start + len(common)] / ONE_HOT
        likeliest = common[chances.argmax()]
        usual = likeliest == "true" if isinstance(observed, bool) else likeliest
        worth_saying = usual != observed and chances.max() > 0.5
        return Finding(observed, usual, f"{text}, expected {likeliest}" if worth_saying else text)
