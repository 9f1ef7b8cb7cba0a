"""A signal from outside the package is a class and a place in its kind's list."""

import numpy as np

from stream_detector import Detector, load
from stream_detector.signals.kinds import KINDS
from stream_detector.signals.signal import Finding, Signal
from tests.support.payments import payments, train_on_payments


class RepeatedAmount(Signal):
    NOTES = np.dtype([("repeats", "i4")])
    field: str

    @classmethod
    def fit(cls, history):
        return cls(field=history.numbers[0])

    @property
    def surprise_fields(self):
        return [self.field]

    @property
    def state(self):
        return {"latest": np.array(np.nan), "repeats": np.array(0)}

    def update(self, batch, state, output):
        for row, (slot, amount) in enumerate(zip(batch.slots, batch.values.numbers[:, 0], strict=True)):
            state["repeats"][slot] = state["repeats"][slot] + 1 if amount == state["latest"][slot] else 0
            state["latest"][slot] = amount
            output.surprises[row], output.notes[row] = 50 * state["repeats"][slot], (state["repeats"][slot],)

    def explain(self, column, event, notes, expected):
        return Finding(event[self.field], None, f"{self.field} repeated {notes['repeats']} times")


def test_it_gives_a_reason_and_the_others_keep_their_state(payments_model, tmp_path, monkeypatch):
    events, before = payments(2000), Detector(load(payments_model))
    before.score(events[:1000])
    monkeypatch.setitem(KINDS, "transactions", [*KINDS["transactions"], RepeatedAmount])
    after = Detector(load(train_on_payments(tmp_path)))
    after.restore(0, before.checkpoint(0))

    old, new = (detector.score(events[1000:]).explanation.notes for detector in (before, after))
    assert all(old[name].tobytes() == new[name].tobytes() for name in old)
    assert after.score([events[-1]] * 2).alerts()[-1].reasons[0].text == "amount repeated 2 times"
