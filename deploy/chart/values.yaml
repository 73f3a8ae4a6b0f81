# The stock Rancher image. On an existing volume, set the tag that wrote it, and upgrade one minor version at a time.
# The launcher refuses a tag that it can tell skips a minor version or goes back one, such as this default on a volume of
# Rancher 2.5. To run it anyway, take a backup and set tenant.kubernetes.allow_version, for example to "2.14".
image:
  repository: rancher/rancher
  tag: v2.14.4
  pullPolicy: IfNotPresent

# The init container's image, from `make image`. Push it to your registry and name that here.
shimImage:
  repository: localhost/ranchshim
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent

imagePullSecrets: []

# What ranchshim runs.
command: [entrypoint.sh]
args: [--k8s-mode=embedded]

# The container's environment, which the tenant inherits. Entries may use valueFrom.
env: []

# The tenant file. The chart sets command, storage.data_dir, health.listen, gate.dir and the Service's ports.
tenant:
  lifecycle:
    # After a crash the launcher restarts Rancher, and the pods inside it keep running. With never, kubelet does.
    restart: on-failure
    # The pod's grace period is this plus 15 s.
    stop_timeout: 25s

# A request that is left out equals its limit, which makes the pod Guaranteed.
resources:
  limits:
    cpu: 2
    memory: 4Gi

# The volume at /var/lib/rancher. It outlives the release.
persistence:
  size: 20Gi
  storageClass: null # default: the cluster's; "" for none
  existingClaim: ""
  # The volume hides the image's k3s/agent/images, so an init container copies that onto it.
  copyAirgapImages: true

# Scheduled backups, which a sidecar makes while the tenant runs.
backup:
  interval: "" # such as 24h; empty: no backups
  keep: 7
  # Stops the workload for each backup. A workload with the profile none needs this.
  stop: false
  # The volume for the backups. It outlives the release.
  size: 20Gi
  storageClass: null # default: the cluster's; "" for none
  existingClaim: ""
  # The tenant is paused for the last step of a backup, and a low CPU limit makes that pause longer.
  resources:
    limits:
      cpu: 500m
      memory: 256Mi

# Pods on a node that share this directory take turns to start.
gate:
  enabled: true
  hostPath: /run/ranchshim/gate

# /livez, /readyz and /metrics.
healthPort: 9465

# The liveness probe's periodSeconds, timeoutSeconds and failureThreshold. By default it outlasts one restart.
livenessProbe: {}

service:
  type: ClusterIP
  annotations: {}
  # The tenant's ports to publish in the pod and offer in the Service. null drops one.
  ports:
    http: 80
    https: 443

ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  # With one, Rancher gets --no-cacerts. For a private authority, mount its cacerts.pem in /etc/rancher/ssl instead.
  tlsSecret: ""
  port: http

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach the Service's ports, and the health port. Empty: none.
  from: []
  metricsFrom: []
  # Egress rules; null leaves egress open.
  egress: null

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

# More containers in the pod. Give each equal requests and limits, or the pod is not Guaranteed.
sidecars: []
extraVolumes: []
extraVolumeMounts: []

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
