# For `promtool test rules`. In each case the job `calm` comes close and stays quiet.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a surge is measured against traffic
    interval: 1m
    input_series:
      - series: stream_detector_events_total{job="pumps"}
        values: 0+1000x60
      - series: stream_detector_target_alert_rate{job="pumps"}
        values: 0.001x60
      - series: stream_detector_events_total{job="calm"}
        values: 0+100000x60
      - series: stream_detector_target_alert_rate{job="calm"}
        values: 0.001x60
      - series: stream_detector_alerts_total{job="pumps", kind="anomaly", severity="info"}
        values: 0+1x20 70+50x39
      - series: stream_detector_alerts_total{job="calm", kind="anomaly", severity="info"}
        values: 0+200x60
    alert_rule_test:
      - {eval_time: 23m, alertname: StreamDetectorAnomalySurge}
      - eval_time: 40m
        alertname: StreamDetectorAnomalySurge
        exp_alerts:
          - exp_labels: {job: pumps, category: anomaly, severity: critical}
            exp_annotations:
              summary: 750 alerts in 15 minutes, over five times what normal events raise
              action: See which fields and entities are behind the alerts.
              runbook_url: docs/runbooks.md#streamdetectoranomalysurge

  - name: critical alerts page once chance cannot explain them, and name the worst
    interval: 1m
    input_series:
      - series: stream_detector_events_total{job="pumps"}
        values: 0+4x60
      - series: stream_detector_target_alert_rate{job="pumps"}
        values: 0.001x60
      - series: stream_detector_events_total{job="calm"}
        values: 0+100000x60
      - series: stream_detector_target_alert_rate{job="calm"}
        values: 0.001x60
      - series: stream_detector_alerts_total{job="pumps", kind="anomaly", severity="critical"}
        values: 0x19 1x4 2x4 3x30
      - series: stream_detector_alerts_total{job="calm", kind="anomaly", severity="critical"}
        values: 0+1x60
      - series: stream_detector_worst_incident_peak_ratio{job="pumps", incident="a1", entity="pump-7", field="flow", severity="critical"}
        values: _x20 4x20
      - series: stream_detector_worst_incident_peak_ratio{job="pumps", incident="b2", field="current", severity="critical"}
        values: _x25 3x20
    alert_rule_test:
      - {eval_time: 29m, alertname: StreamDetectorCriticalAnomaly}
      - eval_time: 31m
        alertname: StreamDetectorCriticalAnomaly
        exp_alerts:
          - exp_labels: {job: pumps, category: anomaly, severity: critical}
            exp_annotations:
              summary: 3 critical alerts in 15 minutes; flow of pump-7; current of b2
              action: Look at the worst open incidents.
              runbook_url: docs/runbooks.md#streamdetectorcriticalanomaly
      - {eval_time: 45m, alertname: StreamDetectorCriticalAnomaly}

  - name: each critical incident is reported
    interval: 1m
    input_series:
      - series: stream_detector_worst_incident_peak_ratio{job="pumps", incident="a1", entity="pump-7", severity="critical"}
        values: 4.2x5 stale
      - series: stream_detector_worst_incident_peak_ratio{job="calm", incident="b2", severity="warning"}
        values: 1.5x9
    alert_rule_test:
      - eval_time: 2m
        alertname: StreamDetectorCriticalIncident
        exp_alerts:
          - exp_labels: {job: pumps, incident: a1, entity: pump-7, category: anomaly, severity: warning}
            exp_annotations:
              summary: Incident a1 of pump-7 reached 4.2 times the threshold
              action: Read the incident's reasons on the alerts topic.
              runbook_url: docs/runbooks.md#streamdetectorcriticalincident
      - {eval_time: 7m, alertname: StreamDetectorCriticalIncident}

  - name: silent sensors are counted across instances, and named
    interval: 1m
    input_series:
      - series: stream_detector_silent_entities{job="pumps", instance="a"}
        values: 1x10
      - series: stream_detector_silent_entities{job="pumps", instance="b"}
        values: 1x10
      - series: stream_detector_worst_incident_peak_ratio{job="pumps", entity="pump-3", kind="silence"}
        values: 2x10
      - series: stream_detector_silent_entities{job="calm"}
        values: 0 1 1 1 0x6
    alert_rule_test:
      - {eval_time: 3m, alertname: StreamDetectorSilentSensors}
      - eval_time: 6m
        alertname: StreamDetectorSilentSensors
        exp_alerts:
          - exp_labels: {job: pumps, category: anomaly, severity: warning}
            exp_annotations:
              summary: 2 silent sensors; pump-3
              action: Check the sensors' power and link, or their gateway.
              runbook_url: docs/runbooks.md#streamdetectorsilentsensors

  - name: a lasting shift or many new categories is drift, and a season is not
    interval: 1m
    input_series:
      - series: stream_detector_field_drift{job="pumps", field="flow"}
        values: 6x40
      - series: stream_detector_field_unseen_ratio{job="pumps", field="site"}
        values: 0.4x40
      - series: stream_detector_field_drift{job="calm", field="flow"}
        values: 1.5x40
    alert_rule_test:
      - {eval_time: 29m, alertname: StreamDetectorDrift}
      - eval_time: 31m
        alertname: StreamDetectorDrift
        exp_alerts:
          - exp_labels: {job: pumps, field: flow, category: data, severity: warning}
            exp_annotations:
              summary: The field flow no longer looks like history
              action: If the change is meant, retrain. If not, fix its source.
              runbook_url: docs/runbooks.md#streamdetectordrift
          - exp_labels: {job: pumps, field: site, category: data, severity: warning}
            exp_annotations:
              summary: The field site no longer looks like history
              action: If the change is meant, retrain. If not, fix its source.
              runbook_url: docs/runbooks.md#streamdetectordrift

  - name: a threshold stays at its limit
    interval: 1m
    input_series:
      - series: stream_detector_threshold_at_limit{job="pumps", partition="0"}
        values: 1x40
      - series: stream_detector_threshold_at_limit{job="pumps", partition="1"}
        values: 1x40
      - series: stream_detector_threshold_at_limit{job="calm", partition="0"}
        values: 1x20 0x20
    alert_rule_test:
      - {eval_time: 20m, alertname: StreamDetectorThresholdAtLimit}
      - eval_time: 31m
        alertname: StreamDetectorThresholdAtLimit
        exp_alerts:
          - exp_labels: {job: pumps, category: data, severity: warning}
            exp_annotations:
              summary: The threshold can rise no further on 2 partitions, so false alerts will grow
              action: Find what has drifted, then retrain.
              runbook_url: docs/runbooks.md#streamdetectorthresholdatlimit

  - name: a field goes missing
    interval: 1m
    input_series:
      - series: stream_detector_field_missing_ratio{job="pumps", field="flow"}
        values: 0 0.9x10
      - series: stream_detector_field_missing_ratio{job="calm", field="flow"}
        values: 0.1x11
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamDetectorFieldMissing}
      - eval_time: 7m
        alertname: StreamDetectorFieldMissing
        exp_alerts:
          - exp_labels: {job: pumps, field: flow, category: data, severity: critical}
            exp_annotations:
              summary: 90% of events have lost the field flow
              action: Ask the producer whether the field was renamed or dropped.
              runbook_url: docs/runbooks.md#streamdetectorfieldmissing

  - name: dead letters keep coming, where one is no matter
    interval: 1m
    input_series:
      - series: stream_detector_events_total{job="pumps"}
        values: 0+1000x40
      - series: stream_detector_dead_letters_total{job="pumps", reason="invalid_json"}
        values: 0+10x40
      - series: stream_detector_events_total{job="calm"}
        values: 0+4x40
      - series: stream_detector_dead_letters_total{job="calm", reason="invalid_json"}
        values: 0x9 1x30
    alert_rule_test:
      - {eval_time: 15m, alertname: StreamDetectorDeadLetters}
      - eval_time: 24m
        alertname: StreamDetectorDeadLetters
        exp_alerts:
          - exp_labels: {job: pumps, category: data, severity: warning}
            exp_annotations:
              summary: 150 records in 15 minutes could not be scored
              action: Read the reason headers on the dead-letter topic.
              runbook_url: docs/runbooks.md#streamdetectordeadletters

  - name: most records are rejected
    interval: 1m
    input_series:
      - series: stream_detector_events_total{job="pumps"}
        values: 0+1000x20 20000x20
      - series: stream_detector_dead_letters_total{job="pumps", reason="not_utf8"}
        values: 0x20 1000+1000x20
      - series: stream_detector_events_total{job="calm"}
        values: 0+1000x40
      - series: stream_detector_dead_letters_total{job="calm", reason="not_utf8"}
        values: 0+100x40
    alert_rule_test:
      - {eval_time: 22m, alertname: StreamDetectorMostEventsRejected}
      - eval_time: 31m
        alertname: StreamDetectorMostEventsRejected
        exp_alerts:
          - exp_labels: {job: pumps, category: data, severity: critical}
            exp_annotations:
              summary: Most records go to the dead-letter topic unscored
              action: Roll back the producer's change of format.
              runbook_url: docs/runbooks.md#streamdetectormosteventsrejected

  - name: a busy topic goes quiet
    interval: 1m
    input_series:
      - series: stream_detector_events_total{job="pumps"}
        values: 0+1000x20 20000x40
      - series: stream_detector_events_total{job="calm"}
        values: 0+2x20 40x40
    alert_rule_test:
      - {eval_time: 40m, alertname: StreamDetectorNoEvents}
      - eval_time: 55m
        alertname: StreamDetectorNoEvents
        exp_alerts:
          - exp_labels: {job: pumps, category: data, severity: warning}
            exp_annotations:
              summary: A busy topic has had no events for half an hour
              action: Check the producers.
              runbook_url: docs/runbooks.md#streamdetectornoevents

  - name: lag is measured in time
    interval: 1m
    input_series:
      - series: stream_detector_events_total{job="pumps"}
        values: 0+6000x20
      - series: stream_detector_lag_records{job="pumps", partition="0"}
        values: 25000x20
      - series: stream_detector_lag_records{job="pumps", partition="1"}
        values: 25000x20
      - series: stream_detector_events_total{job="calm"}
        values: 0+6000000x20
      - series: stream_detector_lag_records{job="calm", partition="0"}
        values: 500000x20
    alert_rule_test:
      - {eval_time: 9m, alertname: StreamDetectorLag}
      - eval_time: 15m
        alertname: StreamDetectorLag
        exp_alerts:
          - exp_labels: {job: pumps, category: detector, severity: critical}
            exp_annotations:
              summary: 50k records are waiting, over five minutes of work
              action: Add instances, up to one for each partition.
              runbook_url: docs/runbooks.md#streamdetectorlag

  - name: one instance stops scoring
    interval: 1m
    input_series:
      - series: stream_detector_last_progress_timestamp_seconds{job="pumps", instance="a"}
        values: 0+60x5 300x10
      - series: stream_detector_last_progress_timestamp_seconds{job="pumps", instance="b"}
        values: 0+60x15
      - series: stream_detector_last_progress_timestamp_seconds{job="calm", instance="c"}
        values: 0 0 120+60x13
    alert_rule_test:
      - {eval_time: 8m, alertname: StreamDetectorNoProgress}
      - eval_time: 11m
        alertname: StreamDetectorNoProgress
        exp_alerts:
          - exp_labels: {job: pumps, instance: a, category: detector, severity: critical}
            exp_annotations:
              summary: a is running but has stopped scoring
              action: Ask its /readyz what it is waiting for.
              runbook_url: docs/runbooks.md#streamdetectornoprogress

  - name: a job loses its last instance
    interval: 1m
    input_series:
      - series: stream_detector_ready{job="pumps", instance="a"}
        values: 1x5 stale
      - series: stream_detector_ready{job="calm", instance="b"}
        values: 1x5 stale
      - series: stream_detector_ready{job="calm", instance="c"}
        values: 1x60
    alert_rule_test:
      - {eval_time: 8m, alertname: StreamDetectorDown}
      - eval_time: 10m
        alertname: StreamDetectorDown
        exp_alerts:
          - exp_labels: {job: pumps, category: detector, severity: critical}
            exp_annotations:
              summary: No instance of pumps can be scraped
              action: Read the last line of the service's log.
              runbook_url: docs/runbooks.md#streamdetectordown
      - eval_time: 60m
        alertname: StreamDetectorDown
        exp_alerts:
          - exp_labels: {job: pumps, category: detector, severity: critical}
            exp_annotations:
              summary: No instance of pumps can be scraped
              action: Read the last line of the service's log.
              runbook_url: docs/runbooks.md#streamdetectordown

  - name: no detector was ever seen
    interval: 1m
    input_series:
      - series: up{job="pumps"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamDetectorDown}
      - eval_time: 4m
        alertname: StreamDetectorDown
        exp_alerts:
          - exp_labels: {category: detector, severity: critical}
            exp_annotations:
              summary: No instance can be scraped
              action: Read the last line of the service's log.
              runbook_url: docs/runbooks.md#streamdetectordown

  - name: a new model stays unusable, where one being copied does not
    interval: 1m
    input_series:
      - series: stream_detector_model_reload_failing{job="pumps", instance="a"}
        values: 0 1x10
      - series: stream_detector_model_reload_failing{job="pumps", instance="b"}
        values: 0 1x10
      - series: stream_detector_model_reload_failing{job="calm"}
        values: 0 1 1 0x8
    alert_rule_test:
      - {eval_time: 2m, alertname: StreamDetectorReloadFailed}
      - eval_time: 7m
        alertname: StreamDetectorReloadFailed
        exp_alerts:
          - exp_labels: {job: pumps, category: detector, severity: warning}
            exp_annotations:
              summary: 2 instances cannot use the current model version, and keep an older one
              action: Roll back before an instance restarts.
              runbook_url: docs/runbooks.md#streamdetectorreloadfailed

  - name: records were skipped before the first scrape
    interval: 1m
    input_series:
      - series: stream_detector_skipped_records_total{job="pumps"}
        values: 4000x70
      - series: stream_detector_skipped_records_total{job="calm"}
        values: 0x70
    alert_rule_test:
      - eval_time: 2m
        alertname: StreamDetectorRecordsSkipped
        exp_alerts:
          - exp_labels: {job: pumps, category: detector, severity: warning}
            exp_annotations:
              summary: Kafka deleted about 4k records before they were scored
              action: Lengthen the topic's retention, or cure the lag.
              runbook_url: docs/runbooks.md#streamdetectorrecordsskipped
      - {eval_time: 65m, alertname: StreamDetectorRecordsSkipped}

  - name: an instance that has run for long loses state
    interval: 1m
    input_series:
      - series: stream_detector_state_resets_total{job="pumps", reason="damaged"}
        values: 0x69 1x70
      - series: stream_detector_state_resets_total{job="calm", reason="damaged"}
        values: 0x140
    alert_rule_test:
      - {eval_time: 69m, alertname: StreamDetectorStateLost}
      - eval_time: 72m
        alertname: StreamDetectorStateLost
        exp_alerts:
          - exp_labels: {job: pumps, reason: damaged, category: detector, severity: warning}
            exp_annotations:
              summary: Partitions fell back to the state in the model (damaged)
              action: Expect more false alerts until habits are learned again.
              runbook_url: docs/runbooks.md#streamdetectorstatelost
      - {eval_time: 135m, alertname: StreamDetectorStateLost}
