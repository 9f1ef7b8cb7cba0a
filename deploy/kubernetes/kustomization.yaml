# Put your own images and settings here, or copy this file into an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - base

components:
  - autoscaling # needs KEDA
  - monitoring # needs the Prometheus Operator
  - volume-owner # runs chown as root

images:
  - {name: stream-detector, newName: registry.example.com/stream-detector}
  - {name: stream-detector-trainer, newName: registry.example.com/stream-detector-trainer}

# The detector and the retraining job share these. A change rolls the pods.
configMapGenerator:
  - name: stream-detector
    literals:
      # SERVICE.NAMESPACE.svc.cluster.local, since KEDA looks the name up from its own namespace.
      - STREAM_DETECTOR_BROKERS=kafka.kafka.svc.cluster.local:9092
      - STREAM_DETECTOR_TOPIC=events
      - STREAM_DETECTOR_GROUP=stream-detector
      - STREAM_DETECTOR_MODEL=/models/detector
      - STREAM_DETECTOR_SINCE=7d
      # For the first model. Later ones inherit these and all other settings from the folder.
      - STREAM_DETECTOR_KIND=sensors
      - STREAM_DETECTOR_ENTITY=device
      - STREAM_DETECTOR_TIME=time
