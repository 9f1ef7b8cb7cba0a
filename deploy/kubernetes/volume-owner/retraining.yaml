apiVersion: batch/v1
kind: CronJob
metadata:
  name: stream-detector-retraining
spec:
  jobTemplate:
    spec:
      template:
        spec:
          initContainers:
            - name: volume-owner
              image: stream-detector-trainer:0.1.0
              # Storage that fixes the owner itself refuses this, and may be writable all the same.
              command: [sh, -c, "chown 10001:10001 /models || true"]
              securityContext:
                runAsNonRoot: false
                runAsUser: 0
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL], add: [CHOWN]}
              resources:
                limits: {cpu: 100m, memory: 64Mi}
              volumeMounts:
                - {name: models, mountPath: /models}
