apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gradserve
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gradserve
