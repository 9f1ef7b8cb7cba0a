apiVersion: 1
providers:
  - name: Stream Detector
    type: file
    options:
      path: /etc/grafana/dashboards
