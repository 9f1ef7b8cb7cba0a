"""kafka-python and River's half-space trees, which score and then learn one event at a time."""

import json
import sys
import uuid

from kafka import KafkaConsumer, KafkaProducer
from river.anomaly import HalfSpaceTrees

NUMBERS = [f"v{at}" for at in range(12)]
THRESHOLD = 0.99


def main(brokers: str, topic: str, count: int) -> None:
    trees = HalfSpaceTrees(limits=dict.fromkeys(NUMBERS, (0, 100)), seed=0)
    producer = KafkaProducer(bootstrap_servers=brokers)
    consumer = KafkaConsumer(
        topic, bootstrap_servers=brokers, group_id=str(uuid.uuid4()), auto_offset_reset="earliest"
    )
    while count:
        for records in consumer.poll(100, max_records=5000).values():
            for record in records:
                event = json.loads(record.value)
                numbers = {name: event[name] for name in NUMBERS}
                if trees.score_one(numbers) > THRESHOLD:
                    producer.send("alerts", record.value)
                trees.learn_one(numbers)
            count -= len(records)
    producer.close()
    consumer.close()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
