# Publishes a version into the model folder, and the running detectors switch to it.
# It inherits the current model's settings, and fails if the new model is worse than that one.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: stream-detector-retraining
spec:
  schedule: 0 9 * * 2 # on a working morning, when someone can roll back
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 0 # a second try would only repeat a refusal, or pass the comparison by chance
      podFailurePolicy: # an evicted pod is replaced
        rules:
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      activeDeadlineSeconds: 14400
      template:
        metadata:
          labels:
            app.kubernetes.io/name: stream-detector
            app.kubernetes.io/component: trainer
        spec:
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          restartPolicy: Never
          containers:
            - name: trainer
              image: stream-detector-trainer:0.1.0
              args: [train, "kafka:$(STREAM_DETECTOR_TOPIC)"]
              envFrom:
                - configMapRef: {name: stream-detector}
                - secretRef: {name: stream-detector, optional: true}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {cpu: "2", memory: 4Gi}
              volumeMounts:
                - {name: models, mountPath: /models}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: models
              persistentVolumeClaim: {claimName: stream-detector-models}
            - name: scratch
              emptyDir: {}
