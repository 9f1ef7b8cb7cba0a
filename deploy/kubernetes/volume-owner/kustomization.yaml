# Gives the model volume to the trainer's user. Under a CSI driver's default policy, fsGroup is not applied to
# a ReadWriteMany volume, which then stays root's. Leave this out where no container may run as root.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: retraining.yaml
