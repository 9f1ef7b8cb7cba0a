"""Looking at a consumer group from outside."""

from contextlib import closing

from kafka import KafkaAdminClient

from stream_detector.transport.cluster import Cluster


def is_being_read(cluster: Cluster, group: str, topic: str) -> bool:
    """Whether a member of the group reads the topic. One that died counts until its session times out."""
    with closing(cluster.connect(KafkaAdminClient)) as admin:
        members = cluster.call(f"describe group {group}", lambda: admin.describe_groups([group]))[group][
            "members"
        ]
    # While the group rebalances, the broker does not say what its members read.
    return any(not (about := member["member_metadata"]) or topic in about["topics"] for member in members)
