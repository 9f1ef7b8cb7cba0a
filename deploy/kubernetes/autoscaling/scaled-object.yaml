apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: stream-detector
spec:
  scaleTargetRef:
    name: stream-detector
  minReplicaCount: 1 # never 0: only a running detector can notice silence
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change is a rebalance, which itself adds lag for a moment.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 120
        scaleDown:
          stabilizationWindowSeconds: 900
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: STREAM_DETECTOR_BROKERS
        consumerGroupFromEnv: STREAM_DETECTOR_GROUP
        topicFromEnv: STREAM_DETECTOR_TOPIC
        # Per instance. Offsets are committed once a second, so a healthy one shows a second of its traffic.
        lagThreshold: "500000"
