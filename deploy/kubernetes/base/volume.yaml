# The model folder. Detectors keep their state in Kafka, not here.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: stream-detector-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
