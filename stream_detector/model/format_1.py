"""Reading the model folders and checkpoints of format 1, which release 0.1.0 wrote."""

import ast
import json
from typing import Any, TypeAlias

import numpy as np

from stream_detector.arrays import Tensors
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.features.hashing import MISSING
from stream_detector.features.shortening import shortened
from stream_detector.model.calibration import Calibration
from stream_detector.model.format_1_sensors import Format1Sensors
from stream_detector.model.model import Model
from stream_detector.model.scorer import QuantileMap
from stream_detector.model.sensor_scorer import SensorScorer, sensor_calibration
from stream_detector.settings.detection import DEFAULT_ALERT_RATE
from stream_detector.signals.observer import EVENTS_SEEN, Observer

Json: TypeAlias = dict[str, Any]


def upgrade_model(text: bytes, tensors: Tensors) -> Model:
    """Format 1 had one `context` in place of a list of signals."""
    stored = json.loads(text)
    context = stored["observer"].pop("context")
    if context["kind"] == "sensors":
        return _upgrade_sensors(stored, context, tensors)
    stored["observer"]["signals"] = _signals(context)
    observer = Observer.model_validate(stored["observer"], context=tensors)
    stored["habits"]["state"] = _under_new_keys(stored["habits"]["state"], observer)
    return Model.model_validate(stored, context=tensors)


def upgrade_checkpoint(text: str | bytes, tensors: Tensors, model: Model) -> Json:
    """Format 1 described all its state in one `layout`, and kept it only for a model with the same."""
    stored: Json = json.loads(text)
    layout, state = stored.pop("layout"), stored["entities"]["state"]
    stored["kind"] = ast.literal_eval(layout)[0]
    if layout != _layout(model):
        stored["entities"]["state"] = {EVENTS_SEEN: state[EVENTS_SEEN]}
    elif model.format_1_sensors:
        arrays = {name: tensors[tensor] for name, tensor in state.items()}
        stored["entities"]["state"] = _sensor_state(model.format_1_sensors, arrays, model.observer)
    else:
        stored["entities"]["state"] = _under_new_keys(state, model.observer)

    # It also kept names of any length, and one incident for all events with no entity.
    stored["incidents"] = [
        incident
        | {"name": incident["name"] and shortened(incident["name"])}
        | (
            {"series": [incident["field"]], "opened": incident["ordinal"]}
            if stored["kind"] == "sensors"
            else {}
        )
        for incident in stored["incidents"]
        if incident["entity"] != MISSING or not model.roles.entity
    ]
    return stored


def _upgrade_sensors(stored: Json, context: Json, tensors: Tensors) -> Model:
    """The autoencoder is kept for codes and reports. It learned other inputs, so it no longer scores."""
    habits = {name: tensors[tensor] for name, tensor in stored["habits"]["state"].items()}
    threshold = Calibration.model_validate(stored["calibration"], context=tensors).threshold(
        DEFAULT_ALERT_RATE
    )
    surprise = QuantileMap.model_validate(stored["scorer"]["surprise"], context=tensors)
    as_surprise = QuantileMap(evidence=surprise.errors, errors=surprise.evidence).apply(np.array(threshold))
    old = Format1Sensors(context, tensors, stored["observer"]["categories"], habits, float(as_surprise))
    signals = {type(signal).__name__: signal for signal in old.signals()}
    observer = Observer.model_validate(stored["observer"] | {"signals": signals})

    # Drift is now measured on z-scores of the readings themselves.
    encoder, baseline, width = stored["encoder"], stored["baseline"], len(observer.numbers)
    deviations = np.sqrt(np.square(old.deviations()).reshape(-1, max(width, 1)).mean(axis=0))[:width]
    encoder["centres"], encoder["scales"] = np.zeros(width), deviations
    for name, value in (("means", 0.0), ("deviations", 1.0)):
        baseline[name] = np.append(np.full(width, value), tensors[baseline[name]][width:])

    stored["habits"]["state"] = _sensor_state(old, habits, observer)
    autoencoder = Autoencoder.model_validate(stored["scorer"]["autoencoder"], context=tensors)
    stored |= {
        "observer": observer,
        "scorer": SensorScorer.of(autoencoder, observer),
        "calibration": sensor_calibration(None, stored["calibration"]["rows"]),
        "format_1_sensors": old,
    }
    return Model.model_validate(stored, context=tensors)


def _sensor_state(old: Format1Sensors, arrays: Tensors, observer: Observer) -> Tensors:
    return old.state(arrays, list(observer.signals.values())) | {EVENTS_SEEN: arrays[EVENTS_SEEN]}


def _signals(context: Json) -> dict[str, Json]:
    if context["kind"] == "records":
        return {"Numbers": {"fields": context["numbers"]}}
    entity, categories = {"entity": " and ".join(context["entity"])}, context["categories"]
    signals = {
        "Amounts": context["amounts"] | entity | {"fields": context["numbers"]},
        "Novelty": context["novelty"] | entity | {"fields": categories},
    }
    if affinity := context["affinity"]:
        signals["Affinity"] = affinity | entity | {"column": categories.index(affinity["field"])}
    if timing := context["timing"]:
        signals["Pace"] = timing["pace"] | {"field": timing["field"]}
        signals["Calendar"] = timing["calendar"] | entity | {"field": timing["field"], "zone": timing["zone"]}
    return signals | {"Sprees": {}}


def _under_new_keys(state: Json, observer: Observer) -> Json:
    """The arrays' names and bytes are unchanged."""
    keys = {name: key for signal in observer.signals.values() for name, key in signal.state_keys.items()}
    return {keys.get(name, name): tensor for name, tensor in state.items()}


def _layout(model: Model) -> str:
    """The layout that format 1 would have given this model."""
    roles, observer, own = model.roles, model.observer, ""
    if roles.kind == "transactions":
        clock = roles.time and (roles.time, roles.time_zone)
        own = repr((observer.numbers, observer.categories, clock, roles.item))
    if roles.kind == "sensors":
        own = model.format_1_sensors.layout_text() if model.format_1_sensors else "none"
    return repr((roles.kind, roles.entity, own))
