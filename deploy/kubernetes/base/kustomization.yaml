apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs:
      app.kubernetes.io/name: stream-detector

resources:
  - deployment.yaml
  - retraining.yaml
  - volume.yaml
