# The keys are those of KubeRay's kuberay-operator chart. docs/switching.md#the-chart says what differs.

image:
  # Required in a checkout: `make image IMG=REPOSITORY:TAG` builds one. A released chart names its own.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
operatorCommand: ray-operator

# These give the objects KubeRay's names and selector, so that `helm upgrade` replaces its operator in place.
nameOverride: kuberay-operator
fullnameOverride: kuberay-operator
componentOverride: kuberay-operator

# If unset, one replica leads and one stands by. Without leader election there is only one.
replicas:
leaderElectionEnabled: true

# The namespaces to watch. If empty, all of them, or the release's own with singleNamespaceInstall.
# The operator gets a Role in each, and a ClusterRole only for all of them.
watchNamespace: []
# Makes no cluster-wide object.
singleNamespaceInstall: false
# If false, the chart makes no roles or bindings.
rbacEnable: true
# If false, singleNamespaceInstall makes no Roles in the watched namespaces.
crNamespacedRbacEnable: true
serviceAccount:
  create: true
  name: kuberay-operator

# For example [{name: RayCronJob, enabled: true}]. A gate's permissions are granted only while it is on.
featureGates: []
batchScheduler:
  # volcano, yunikorn, kai-scheduler or scheduler-plugins.
  name: ""
  # The older way to choose volcano.
  enabled: false
# Reaches Ray through the API server, and grants pods/proxy for that.
useKubernetesProxy: false
# token or disabled, for new clusters without authOptions. If empty, they get the default of their Ray.
defaultAuthMode: ""
# For history server collectors that name no image. If empty, that of KubeRay v1.8.0.
collectorImage: ""

# If unset, reconciles run concurrently, and requests are limited by how many are in flight.
reconcileConcurrency:
kubeClient:
  qps:
  burst:

# Defaults for Ray's Pods, which the operator reads from a config file.
configuration:
  # If unset, true once one of the defaults is set. With false, they are ignored.
  enabled:
  defaultContainerEnvs: []
  defaultPodAnnotations: {}
  defaultPodLabels: {}
  headSidecarContainers: []
  workerSidecarContainers: []
  # No effect: the feature gate NodeLabelDelivery is not supported.
  allowedNodeLabels: []
env: []

webhooks:
  # The API server then refuses invalid Ray resources. It needs cert-manager, and no singleNamespaceInstall.
  enabled: false
# No effect: the feature gate RayNodeEventForwarder is not supported.
nodeEventForwarder:
  enabled: false
  sources: []
  reasons: []
  types: [Warning]

logging:
  # json or console.
  stdoutEncoder: json
  fileEncoder: json
  # With both of these, the operator also logs to that file on an emptyDir.
  baseDir: ""
  fileName: ""
  sizeLimit: ""

service:
  type: ClusterIP
  port: 8080
metrics:
  # Adds the series for each resource to /metrics: kuberay_* and ray_operator_condition.
  enabled: true
  # These two need the Prometheus Operator's CRDs. An empty namespace is the release's.
  serviceMonitor:
    enabled: false
    interval: 30s
    honorLabels: true
    additionalLabels: {}
    namespace: ""
  prometheusRule:
    enabled: false
    # Where your people can read docs/alerts.md. Each alert links to its section there.
    runbookUrl: ""
    additionalLabels: {}
    namespace: ""
  # A ConfigMap that Grafana's sidecar loads.
  grafanaDashboard:
    enabled: false
    additionalLabels: {}
    namespace: ""

# On the Deployment, its Pods and the ConfigMap.
labels: {}
# On the Pods.
annotations: {}
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
# A default here yields to a limit that is below it, or to a request that is above it.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
podSecurityContext: {}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
livenessProbe:
  initialDelaySeconds: 0
  periodSeconds: 10
  failureThreshold: 6
readinessProbe:
  initialDelaySeconds: 0
  periodSeconds: 5
  failureThreshold: 3
