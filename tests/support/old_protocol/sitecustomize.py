"""On a command's PYTHONPATH, this pins its clients to the protocol of Kafka 2.7, which has no topic ids."""

from stream_detector.transport.cluster import Cluster

connect = Cluster.connect
Cluster.connect = lambda self, client, **options: connect(self, client, **options, api_version=(2, 7))
