# One NVIDIA GPU for each replica. It needs NVIDIA's device plugin on the nodes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: autoscaler.yaml
  - path: deployment.yaml
