image:
  # Required, since no image is published. Build docker/Dockerfile, and push it to your registry.
  repository: ""
  tag: "" # the chart's appVersion if empty
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

# More than one needs store.postgres.
replicas: 1

models:
  # Any volume source, such as {persistentVolumeClaim: {claimName: models, readOnly: true}}.
  # Without one, the image's own models are served.
  volume: {}
  # The folder of that volume which holds the bundles, if not its root.
  folder: ""
  # The group that owns the bundles, which the pod joins: `id -g` of whoever writes them.
  group: 1000

store:
  # A Secret whose key holds a PostgreSQL URL. Without one, the store is SQLite.
  postgres:
    secret: ""
    key: url
  sqlite:
    persistent: true # if false, monitors are lost with the pod
    size: 10Gi
    storageClass: "" # the cluster's default if empty

# A Secret whose key holds the API key. Without one, the chart makes a key, which upgrades keep.
apiKey:
  secret: ""
  key: api-key
  disabled: false # if true, all who reach the service may use it

# A Secret whose key holds the addresses to notify, separated by spaces or lines. Write one as
# NAME=URL, and a monitor can choose it in its setting `notify`.
notify:
  secret: ""
  key: notify

# With a file, one more pod runs `osdre watch` on it: --set-file watch.file=watch.yaml
watch:
  file: ""
  rules: {} # the files that its `rules` name, each under its name
  secret: "" # a Secret whose keys become variables, such as the file's ${WAREHOUSE_URL}
  serviceAccount: "" # for a cloud's identity
  resources:
    requests:
      cpu: 250m
      memory: 512Mi
    limits:
      memory: 2Gi

# Where a browser finds the dashboard, for the links in notifications. If empty, they name the
# Service, and work only inside the cluster.
publicUrl: ""

# The CPU limit, rounded up, is the number of workers. Without a limit the request is.
# For each further core, add 200Mi to both figures for memory.
resources:
  requests:
    cpu: 2
    memory: 1536Mi
  limits:
    cpu: 2
    memory: 4Gi # with room for the largest bodies that the service admits at once

# Needs an image built from docker/Dockerfile.cuda.
gpu:
  enabled: false
  resource: nvidia.com/gpu
  runtimeClassName: ""

# Needs store.postgres.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  cpuPercent: 70 # of the request

# These two apply with store.postgres. The new pod comes first, so it needs room, or a spare GPU.
rollingUpdate:
  maxSurge: 1
  maxUnavailable: 0
disruptionBudget:
  enabled: true
  maxUnavailable: 1

# How long the models may take to load before the pod is restarted.
startupSeconds: 300

shutdown:
  pauseSeconds: 10 # before SIGTERM, for the cluster to stop sending requests
  drainSeconds: 60 # after it, for the requests in flight

service:
  type: ClusterIP
  port: 8000

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {} # those that your Prometheus selects by

env: [] # more variables, as in a container's spec. One may replace the chart's own.
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
