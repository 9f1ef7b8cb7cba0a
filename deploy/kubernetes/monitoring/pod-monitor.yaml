# The job label will be NAMESPACE/stream-detector.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: stream-detector
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stream-detector
      app.kubernetes.io/component: detector
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
