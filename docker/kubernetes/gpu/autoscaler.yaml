# A busy GPU leaves the processor idle, so this scales by the requests that wait. It needs an
# adapter, such as prometheus-adapter, that offers the pods' metrics to the autoscaler.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gradserve
spec:
  maxReplicas: 4
  metrics:
    - type: Pods
      pods:
        metric:
          name: gradserve_queue_depth
          selector:
            matchLabels: {queue: device}
        target:
          type: AverageValue
          averageValue: "8"
