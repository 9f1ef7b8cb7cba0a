"""Reading the model folders and checkpoints of format 1, which release 0.1.0 wrote."""

import json
from typing import Any, TypeAlias

from stream_detector.arrays import Tensors
from stream_detector.features.hashing import MISSING
from stream_detector.features.shortening import shortened
from stream_detector.model.model import Model
from stream_detector.signals.observer import Observer
from stream_detector.signals.sensors.context import Sensors, describe_series
from stream_detector.signals.sensors.memory import SERIES

Json: TypeAlias = dict[str, Any]


def upgrade_model(text: bytes, tensors: Tensors) -> Model:
    """Format 1 had one `context` in place of a list of signals."""
    stored = json.loads(text)
    context = stored["observer"].pop("context")
    stored["observer"]["signals"] = _signals(context, tensors)
    observer = Observer.join(json.dumps(stored["observer"]), tensors)
    stored["habits"]["state"] = _under_new_keys(stored["habits"]["state"], observer)
    return Model.join(json.dumps(stored), tensors)


def upgrade_checkpoint(text: str | bytes, tensors: Tensors, model: Model) -> str:
    """Format 1 described all its state in one `layout`, and kept it only for a model with the same."""
    stored = json.loads(text)
    fits = stored.pop("layout") == _layout(model)
    stored["kind"] = model.roles.kind
    stored["entities"]["state"] = _under_new_keys(stored["entities"]["state"], model.observer) if fits else {}
    # It also kept names of any length, and one incident for all events with no entity.
    stored["incidents"] = [
        incident | {"name": incident["name"] and shortened(incident["name"])}
        for incident in stored["incidents"]
        if fits and (incident["entity"] != MISSING or not model.roles.entity)
    ]
    return json.dumps(stored)


def _signals(context: Json, tensors: Tensors) -> dict[str, Json]:
    kind = context.pop("kind")
    if kind == "records":
        return {"Numbers": {"fields": context["numbers"]}}
    if kind == "sensors":
        channels, natures = tensors[context["channels"]], tensors[context["traits"]["nature"]]
        return {"Sensors": context | {"series": describe_series(context["roles"]["time"], channels, natures)}}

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
    if sensors := observer.signal(Sensors):
        counters = sensors.traits["nature"].astype(bool).tolist()
        own = repr((sensors.numbers, roles.time, sensors.channels.tolist(), counters, SERIES.names))
    return repr((roles.kind, roles.entity, own))
