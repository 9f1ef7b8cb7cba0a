# The dashboards, for a Grafana whose sidecar loads config maps with this label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: stream-detector-dashboards
    files:
      - stream-detector-anomalies.json=dashboards/anomalies.json
      - stream-detector-health.json=dashboards/health.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
