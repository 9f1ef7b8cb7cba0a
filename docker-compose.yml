# The whole product on simulated traffic: run `docker compose up`, then open http://localhost:3000.
# docs/operations.md explains it.

name: stream-detector

x-ours: &ours
  environment:
    STREAM_DETECTOR_BROKERS: kafka:19092
    STREAM_DETECTOR_CONFIG: /etc/stream-detector/${SIMULATE:-sensors}.toml
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service-build: &service-build
  context: .
  dockerfile: deploy/Dockerfile
  target: service

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 90s

services:
  kafka:
    image: apache/kafka:4.3.1
    # One KAFKA_* variable replaces the image's whole configuration, so this is the full set.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:19093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checks
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
    restart: unless-stopped

  # Puts normal history on the topic and learns from it. A later `up` keeps the model.
  trainer:
    <<: *ours
    build:
      <<: *service-build
      target: trainer
    entrypoint: []
    command:
      - bash
      - -euo
      - pipefail
      - -c
      - |
        test -f /models/${SIMULATE:-sensors}/current.json && exit
        stream-detector simulate ${SIMULATE:-sensors} | stream-detector replay -
        stream-detector train kafka:${SIMULATE:-sensors}
    volumes:
      - ./deploy/examples:/etc/stream-detector:ro
      - models:/models
    tmpfs: [/tmp]
    depends_on:
      kafka: {condition: service_healthy}

  # It publishes no port, so that `--scale detector=N` works. Prometheus finds each instance by DNS.
  detector:
    <<: *ours
    build: *service-build
    command: [run]
    volumes:
      - ./deploy/examples:/etc/stream-detector:ro
      - models:/models:ro
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - |
          from http.client import HTTPConnection
          service = HTTPConnection("127.0.0.1:9464")
          service.request("GET", "/readyz")
          raise SystemExit(service.getresponse().status != 200)
    depends_on:
      kafka: {condition: service_healthy}
      trainer: {condition: service_completed_successfully}
    stop_grace_period: 30s
    restart: unless-stopped

  traffic:
    <<: *ours
    build: *service-build
    entrypoint: []
    command:
      - bash
      - -euo
      - pipefail
      - -c
      - |
        stream-detector simulate ${SIMULATE:-sensors} --rate 20 --anomalies 0.001 --seed 2 |
          stream-detector replay -
    volumes: ["./deploy/examples:/etc/stream-detector:ro"]
    depends_on:
      detector: {condition: service_healthy}
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.13.2
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=:9090
      - --web.external-url=http://localhost:${PROMETHEUS_PORT:-9090}
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.34.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.listen-address=:9093
      - --web.external-url=http://localhost:${ALERTMANAGER_PORT:-9093}
      - --cluster.listen-address=
    ports: ["127.0.0.1:${ALERTMANAGER_PORT:-9093}:9093"]
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.4.3
    # There is no account at all: whoever reaches the port may view, and nobody may edit.
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/anomalies.json
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped

volumes:
  alertmanager:
  kafka:
  models:
  prometheus:
