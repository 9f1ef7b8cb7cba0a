# One job is one consumer group, whatever the job is called.
#   category   anomaly: the events show trouble. data: the input has changed. detector: the service is failing.
#   severity   critical pages someone, and warning makes a ticket.
#   action     the first thing to do, which the dashboards show too.
groups:
  - name: stream-detector
    rules:
      - record: job:stream_detector_events:increase15m
        expr: sum by (job) (increase(stream_detector_events_total[15m]))

      - record: job:stream_detector_dead_letters:increase15m
        expr: sum by (job) (increase(stream_detector_dead_letters_total[15m]))

      # Normal events raise alerts in step with traffic, so the rules compare with this, not with a number.
      - record: job:stream_detector_expected_alerts:increase15m
        expr: job:stream_detector_events:increase15m * max by (job) (stream_detector_target_alert_rate)

      - alert: StreamDetectorAnomalySurge
        expr: |
          sum by (job) (increase(stream_detector_alerts_total{kind="anomaly"}[15m]))
            > 20 + 5 * job:stream_detector_expected_alerts:increase15m
        for: 5m
        labels: {category: anomaly, severity: critical}
        annotations:
          summary: '{{ $value | printf "%.0f" }} alerts in 15 minutes, over five times what normal events raise'
          action: See which fields and entities are behind the alerts.
          runbook_url: docs/runbooks.md#streamdetectoranomalysurge

      # Up to one false alert in a hundred is graded critical. This asks for ten times that, and three at least.
      - alert: StreamDetectorCriticalAnomaly
        expr: |
          sum by (job) (increase(stream_detector_alerts_total{kind="anomaly", severity="critical"}[15m]))
            > 2.5 + 0.1 * job:stream_detector_expected_alerts:increase15m
        for: 1m
        labels: {category: anomaly, severity: critical}
        annotations:
          summary: >-
            {{ $value | printf "%.0f" }} critical alerts in 15 minutes
            {{- range printf "sort_desc(topk(3, max by (incident, entity, field) (max_over_time(stream_detector_worst_incident_peak_ratio{job=%q, severity='critical'}[15m]))))" $labels.job | query -}}
            ; {{ .Labels.field }} of {{ or .Labels.entity .Labels.incident }}
            {{- end }}
          action: Look at the worst open incidents.
          runbook_url: docs/runbooks.md#streamdetectorcriticalanomaly

      - alert: StreamDetectorCriticalIncident
        expr: max by (job, incident, entity) (stream_detector_worst_incident_peak_ratio{severity="critical"})
        for: 1m
        labels: {category: anomaly, severity: warning}
        annotations:
          summary: >-
            Incident {{ $labels.incident }}{{ with $labels.entity }} of {{ . }}{{ end }}
            reached {{ $value | printf "%.1f" }} times the threshold
          action: Read the incident's reasons on the alerts topic.
          runbook_url: docs/runbooks.md#streamdetectorcriticalincident

      - alert: StreamDetectorSilentSensors
        expr: sum by (job) (stream_detector_silent_entities) > 0
        for: 5m
        labels: {category: anomaly, severity: warning}
        annotations:
          summary: >-
            {{ $value }} silent sensors
            {{- range printf "sort_desc(topk(3, max by (entity) (stream_detector_worst_incident_peak_ratio{job=%q, kind='silence', entity!=''})))" $labels.job | query -}}
            ; {{ .Labels.entity }}
            {{- end }}
          action: Check the sensors' power and link, or their gateway.
          runbook_url: docs/runbooks.md#streamdetectorsilentsensors

      # A daily season moves a field by up to 1.5 standard deviations of a history that holds whole days.
      - alert: StreamDetectorDrift
        expr: |
          max by (job, field) (stream_detector_field_drift) > 3
            or max by (job, field) (stream_detector_field_unseen_ratio) > 0.2
        for: 30m
        labels: {category: data, severity: warning}
        annotations:
          summary: The field {{ $labels.field }} no longer looks like history
          action: If the change is meant, retrain. If not, fix its source.
          runbook_url: docs/runbooks.md#streamdetectordrift

      - alert: StreamDetectorThresholdAtLimit
        expr: sum by (job) (stream_detector_threshold_at_limit) > 0
        for: 30m
        labels: {category: data, severity: warning}
        annotations:
          summary: The threshold can rise no further on {{ $value }} partitions, so false alerts will grow
          action: Find what has drifted, then retrain.
          runbook_url: docs/runbooks.md#streamdetectorthresholdatlimit

      - alert: StreamDetectorFieldMissing
        expr: max by (job, field) (stream_detector_field_missing_ratio) > 0.5
        for: 5m
        labels: {category: data, severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of events have lost the field {{ $labels.field }}'
          action: Ask the producer whether the field was renamed or dropped.
          runbook_url: docs/runbooks.md#streamdetectorfieldmissing

      - alert: StreamDetectorDeadLetters
        expr: |
          job:stream_detector_dead_letters:increase15m > 0.001 * job:stream_detector_events:increase15m
        for: 20m # longer than the window, so that one bad record is not enough
        labels: {category: data, severity: warning}
        annotations:
          summary: '{{ $value | printf "%.0f" }} records in 15 minutes could not be scored'
          action: Read the reason headers on the dead-letter topic.
          runbook_url: docs/runbooks.md#streamdetectordeadletters

      - alert: StreamDetectorMostEventsRejected
        expr: job:stream_detector_dead_letters:increase15m > 10 + job:stream_detector_events:increase15m
        for: 1m
        labels: {category: data, severity: critical}
        annotations:
          summary: Most records go to the dead-letter topic unscored
          action: Roll back the producer's change of format.
          runbook_url: docs/runbooks.md#streamdetectormosteventsrejected

      # A slow topic has quiet spells by nature.
      - alert: StreamDetectorNoEvents
        expr: |
          job:stream_detector_events:increase15m == 0
            and sum by (job) (increase(stream_detector_events_total[1d])) > 5000
        for: 15m
        labels: {category: data, severity: warning}
        annotations:
          summary: A busy topic has had no events for half an hour
          action: Check the producers.
          runbook_url: docs/runbooks.md#streamdetectornoevents

      - alert: StreamDetectorLag
        expr: |
          sum by (job) (stream_detector_lag_records)
            > 1000 + 300 * sum by (job) (rate(stream_detector_events_total[5m]))
        for: 10m
        labels: {category: detector, severity: critical}
        annotations:
          summary: '{{ $value | humanize }} records are waiting, over five minutes of work'
          action: Add instances, up to one for each partition.
          runbook_url: docs/runbooks.md#streamdetectorlag

      - alert: StreamDetectorNoProgress
        expr: time() - max by (job, instance) (stream_detector_last_progress_timestamp_seconds) > 60
        for: 3m
        labels: {category: detector, severity: critical}
        annotations:
          summary: '{{ $labels.instance }} is running but has stopped scoring'
          action: Ask its /readyz what it is waiting for.
          runbook_url: docs/runbooks.md#streamdetectornoprogress

      # Not `up == 0`: service discovery forgets a stopped instance, and the others take over its partitions.
      - alert: StreamDetectorDown
        expr: |
          (
            group by (job) (last_over_time(stream_detector_ready[1d]))
              unless group by (job) (stream_detector_ready)
          )
            or on () absent(stream_detector_ready)
        for: 3m
        labels: {category: detector, severity: critical}
        annotations:
          summary: No instance{{ with $labels.job }} of {{ . }}{{ end }} can be scraped
          action: Read the last line of the service's log.
          runbook_url: docs/runbooks.md#streamdetectordown

      - alert: StreamDetectorReloadFailed
        expr: sum by (job) (stream_detector_model_reload_failing) > 0
        for: 5m
        labels: {category: detector, severity: warning}
        annotations:
          summary: '{{ $value }} instances cannot use the current model version, and keep an older one'
          action: Roll back before an instance restarts.
          runbook_url: docs/runbooks.md#streamdetectorreloadfailed

      # These two may happen before a new instance's first scrape, where `increase` would see no rise.
      - alert: StreamDetectorRecordsSkipped
        expr: |
          sum by (job) (
            (stream_detector_skipped_records_total unless stream_detector_skipped_records_total offset 1h)
              or increase(stream_detector_skipped_records_total[1h])
          ) > 0
        for: 1m
        labels: {category: detector, severity: warning}
        annotations:
          summary: Kafka deleted about {{ $value | humanize }} records before they were scored
          action: Lengthen the topic's retention, or cure the lag.
          runbook_url: docs/runbooks.md#streamdetectorrecordsskipped

      - alert: StreamDetectorStateLost
        expr: |
          sum by (job, reason) (
            (stream_detector_state_resets_total unless stream_detector_state_resets_total offset 1h)
              or increase(stream_detector_state_resets_total[1h])
          ) > 0
        for: 1m
        labels: {category: detector, severity: warning}
        annotations:
          summary: Partitions fell back to the state in the model ({{ $labels.reason }})
          action: Expect more false alerts until habits are learned again.
          runbook_url: docs/runbooks.md#streamdetectorstatelost
