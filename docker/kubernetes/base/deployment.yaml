apiVersion: apps/v1
kind: Deployment
metadata:
  name: gradserve
spec:
  # The autoscaler owns the number of replicas.
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    spec:
      # Or the Service would set GRADSERVE_PORT=tcp://..., which the server takes for --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # --drain-delay, a request's --timeout, and the wait for slow clients.
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gradserve
      containers:
        - name: gradserve
          image: gradserve
          env:
            - name: GRADSERVE_API_KEY_FILE
              value: /etc/gradserve/api-key
            - name: GRADSERVE_PREDICT_KEY
              valueFrom:
                secretKeyRef: {name: gradserve, key: predict-key, optional: true}
            # Requests keep coming until every node has dropped the pod from the Service.
            - name: GRADSERVE_DRAIN_DELAY
              value: "10"
          ports:
            - name: http
              containerPort: 8080
          # A new pod takes no traffic unless every model has loaded.
          startupProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          # This one ignores a model that breaks later, which it would do in every pod at once.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # The server starts a worker for each core of its CPU limit.
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: cache, mountPath: /var/cache/gradserve}
            - {name: key, mountPath: /etc/gradserve, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim:
            claimName: gradserve-models
        - name: cache
          emptyDir: {}
        - name: key
          secret:
            secretName: gradserve
            items:
              - {key: api-key, path: api-key}
