# All that the replicas share. Add a storageClassName if the default class cannot be shared.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gradserve-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
