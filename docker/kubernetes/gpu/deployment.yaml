apiVersion: apps/v1
kind: Deployment
metadata:
  name: gradserve
spec:
  # There may be no spare GPU on which to start a new replica first.
  strategy:
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: gradserve
          resources:
            limits:
              nvidia.com/gpu: 1
