# Put your own images and settings here, or copy this file into an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - base

components: # leave out one whose operator you do not run
  - autoscaling
  - monitoring

images:
  - {name: stream-detector, newName: registry.example.com/stream-detector}
  - {name: stream-detector-trainer, newName: registry.example.com/stream-detector-trainer}

# The detector and the retraining job share these. A change rolls the pods.
configMapGenerator:
  - name: stream-detector
    literals:
      - STREAM_DETECTOR_BROKERS=kafka:9092
      - STREAM_DETECTOR_TOPIC=events
      - STREAM_DETECTOR_GROUP=stream-detector
      - STREAM_DETECTOR_MODEL=/models/detector
      - STREAM_DETECTOR_SINCE=7d
      - STREAM_DETECTOR_KIND=sensors
      - STREAM_DETECTOR_ENTITY=device
      - STREAM_DETECTOR_TIME=time
