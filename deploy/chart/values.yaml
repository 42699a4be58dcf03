# docs/operations.md explains the choices. A misspelt value is refused.

image:
  # Build it from deploy/Dockerfile, and push it where your nodes can pull it.
  repository: vpa-index
  # The chart's appVersion if empty.
  tag: ""
  # Such as sha256:…. It takes the tag's place.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# With two or more, each catches up from the others after an outage, so that the history has no gap.
replicas: 1

# Watch only these namespaces, with a Role in each. Empty watches the whole cluster.
namespaces: []

# Where VPA's components run, if its webhook does not tell. With `namespaces`, they are read only if this is set.
vpaNamespace: ""
# Their flags, in place of what is read from them, such as {eviction-tolerance: 0.25}.
vpaFlags: {}
# Short for vpaFlags.min-replicas.
updaterMinReplicas: null

# Custom kinds that own pods or are the target of a VPA.
customOwners: []
#  - group: argoproj.io
#    resources: [rollouts]

clusterApi:
  # Lets it read Machines, their pools, and Nodes.
  enabled: true
  group: cluster.x-k8s.io
  # The infrastructure templates that give a node group's capacity at zero.
  templates: []
  #  - group: infrastructure.cluster.x-k8s.io
  #    resources: [awsmachinetemplates]
  # A Secret whose key `value` is the management cluster's kubeconfig, if that is another cluster.
  kubeconfigSecret: ""

rbac:
  # With `namespaces`, also grant the reads outside them: CRDs, Nodes, webhook configurations, kube-system's UID and Cluster API.
  clusterReads: false
  # Events, PodDisruptionBudgets, LimitRanges, ResourceQuotas, Nodes, and VPA's Lease and webhook configuration.
  # Without, the findings and plans that need them are unknown. RBAC cannot narrow a right to some Events, but
  # the service asks only for those of the reason EvictedByVPA.
  effects: true

auth:
  # kubernetes, token or none.
  mode: kubernetes
  # For `token`: a Secret whose key `tokens` holds one token a line.
  tokenSecret: ""

# RBAC subjects who may reach the pods with `kubectl vpa-index --in-cluster`. `auth` still decides what they see.
callers: []
#  - {kind: Group, name: developers}

tls:
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt. If empty, the chart makes one and keeps it over upgrades.
  # Your own certificate must hold the Service's name, NAME.NAMESPACE.svc. The chart's lasts ten years.
  secret: ""
  # Has cert-manager make that Secret instead, so that the chart renders the same each time.
  certManager:
    enabled: false
    # {name, kind, group} of an issuer that fills ca.crt. If empty, the chart makes a CA and an issuer.
    issuerRef: {}
  # With either of those: the CA in PEM, to be published for `callers`.
  ca: ""

# The pods' one port, for the API and the webhook. Set 10250 on a private GKE cluster, whose control plane reaches no other
# unprivileged one.
containerPort: 8080

service:
  type: ClusterIP
  # 443, or 80 without TLS, if null.
  port: null
  nodePort: null
  annotations: {}
  labels: {}
  ipFamilyPolicy: ""
  ipFamilies: []
  loadBalancerSourceRanges: []

# With TLS on, tell the controller by an annotation that the backend speaks HTTPS.
ingress:
  enabled: false
  className: ""
  annotations: {}
  # Each is served whole: the page and the API take no prefix.
  hosts: []
  # As an Ingress's spec.tls.
  tls: []
  # Where the controller runs, for the NetworkPolicy.
  controllerNamespace: ""

persistence:
  # A fifth above maxDisk, or the cap in force is lower. The chart refuses a size that is not above maxDisk.
  size: 12Gi
  storageClass: ""
  # What you have enlarged the claims to, if the chart cannot look that up, as under Argo CD.
  resizedTo: ""
maxDisk: 10GiB

# A CronJob that backs up the first replica to a volume of its own, which outlasts the release.
# Its account may do nothing else; with auth.mode token, it uses the service's first token. Where volumes
# are bound on first use, `helm --wait` waits until the job has run once.
backup:
  enabled: false
  schedule: "17 3 * * *"
  keep: 7
  size: 50Gi
  storageClass: ""
  # A claim of your own, in the place of those two.
  existingClaim: ""

# Live overrides, in a ConfigMap. A change of them needs no restart. docs/operations.md has the fields.
settings: {}
#  overlapPolicy: any
#  retention: {pods: 7d}

# Further flags of `serve`, and its environment.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# The request covers 10,000 VPAs and 30,000 pods, and the limit 150,000 pods: see docs/performance.md.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 768Mi

# On OpenShift, set these three to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# On every object, and in no selector.
commonLabels: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

networkPolicy:
  enabled: true
  # Who may connect, as NetworkPolicy peers. By default, the pods of the release's namespace.
  from:
    - podSelector: {}
  # The API servers' addresses. If empty, any address may be reached on their ports, and with the
  # webhook or the audit on, any may connect.
  apiServerCidrs: []
  apiServerPorts: [443, 6443]

# With false, it neither records nor shows who made a change.
identities: true

# Opens /v1/audit/KEY to an API server's audit webhook, or to a log shipper. The key is the webhook's.
audit:
  enabled: false

# Records who writes a VPA, and denies a second active one on a target. If it cannot answer, the write goes ahead.
webhook:
  enabled: false
  # With false, it only records.
  deny: true
  timeoutSeconds: 5
  # The secret part of its URL. If empty, the chart makes one and keeps it over upgrades, which takes
  # a lookup. So it must be given with tls.certManager.
  key: ""
  # With tls.secret: the CA in PEM, or an annotation by which it is injected.
  caBundle: ""
  annotations: {}

# Ships the log to a fleet's ClickHouse: see docs/fleet.md.
export:
  # Its HTTP interface, with the database as the path. Empty ships nothing.
  url: ""
  clusterName: ""
  # Some of changes, pods and recommendations. Empty ships all.
  classes: []
  # A Secret whose key `credentials` is USER:PASSWORD.
  credentialsSecret: ""
  # A Secret whose key `ca.crt` vouches for an https URL, if no public CA does.
  caSecret: ""
  # Where ClickHouse is, as NetworkPolicy peers. If empty, any address may be reached on its port.
  to: []
  # The port of its pods, where a Service maps the URL's to another.
  targetPort: null

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Where Prometheus runs, for the NetworkPolicy.
  prometheusNamespace: monitoring
  # {name, key} of a Secret with the token to send. If empty, Prometheus sends its ServiceAccount's.
  credentials: {}
  scrapeTimeout: ""
  relabelings: []
  metricRelabelings: []

alerts:
  enabled: false
  labels: {}
