"""confluent-kafka, msgspec and a batched torch network: no threshold, state, alerts, metrics or commits."""

import sys
import uuid
from itertools import chain
from operator import attrgetter

import msgspec
import numpy as np
import torch
from confluent_kafka import Consumer, Message

NUMBERS = [f"v{at}" for at in range(12)]


def main(brokers: str, topic: str, count: int) -> None:
    torch.set_num_threads(1)
    layers = torch.nn.Linear(12, 128), torch.nn.Linear(128, 128), torch.nn.Linear(128, 12)
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(True), layers[1], torch.nn.ReLU(True), layers[2])
    decoder = msgspec.json.Decoder(msgspec.defstruct("Event", [(name, float) for name in NUMBERS], gc=False))
    numbers = attrgetter(*NUMBERS)
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": str(uuid.uuid4()),
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "fetch.queue.backoff.ms": 10,
        }
    )
    consumer.subscribe([topic])
    with torch.inference_mode():
        while count:
            if messages := consumer.consume(min(count, 1000), 0.1):
                events = decoder.decode_lines(b"\n".join(map(Message.value, messages)))
                values = np.fromiter(chain.from_iterable(map(numbers, events)), np.float32, 12 * len(events))
                inputs = torch.from_numpy(values).view(-1, 12)
                (network(inputs) - inputs).square_().mean(dim=1)
                count -= len(events)
    consumer.close()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
