# Anomalies go to whoever owns the cards or the plant. Failures, of the data or of the detector, go to whoever
# runs the pipeline. Only `severity: critical` pages.
route:
  receiver: failures-ticket
  group_by: [alertname, job]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    - matchers: ['category="anomaly"']
      receiver: anomalies-ticket
      routes:
        - matchers: ['severity="critical"']
          receiver: anomalies-page
    - matchers: ['severity="critical"']
      receiver: failures-page

# As they stand these send nothing, and alerts show only in Alertmanager and Grafana. Give each an integration:
#   - name: anomalies-page
#     webhook_configs:
#       - url: https://pager.example.com/anomalies
receivers:
  - name: anomalies-page
  - name: anomalies-ticket
  - name: failures-page
  - name: failures-ticket

# Send the cause, not its symptoms.
inhibit_rules:
  - source_matchers: ['alertname="StreamDetectorFieldMissing"']
    target_matchers: ['alertname=~"StreamDetector(AnomalySurge|Drift|ThresholdAtLimit)"']
    equal: [job]
  - source_matchers: ['alertname="StreamDetectorNoProgress"']
    target_matchers: ['alertname=~"StreamDetector(Lag|NoEvents)"']
    equal: [job]
  - source_matchers: ['alertname="StreamDetectorMostEventsRejected"']
    target_matchers: ['alertname=~"StreamDetector(DeadLetters|NoEvents)"']
    equal: [job]
