# Replicas on the cpu device. They start once the Secret gradserve holds a key:
#   kubectl create secret generic gradserve --from-literal=api-key="$(openssl rand -hex 16)"
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: gradserve
    includeSelectors: true
resources:
  - autoscaler.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - models.yaml
  - service.yaml
images:
  # Add newName: the image's name in your registry.
  - name: gradserve
    newTag: 0.2.0
