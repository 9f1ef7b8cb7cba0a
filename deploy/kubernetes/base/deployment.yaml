apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-detector
spec:
  # No replicas, so that applying this again does not undo the autoscaler.
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: stream-detector
      app.kubernetes.io/component: detector
  template:
    metadata:
      labels: *labels
    spec:
      enableServiceLinks: false # a Service named stream-detector would add variables that are no settings
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 45
      containers:
        - name: detector
          image: stream-detector:0.1.0
          args: [run]
          envFrom:
            - configMapRef: {name: stream-detector}
            - secretRef: {name: stream-detector, optional: true}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 30
          # This one passes while Kafka is away, since a restart would not bring it back.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: stream-detector-models}
