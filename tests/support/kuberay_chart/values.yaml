nameOverride: kuberay-operator
fullnameOverride: kuberay-operator
componentOverride: kuberay-operator
replicas: 1
image: {repository: quay.io/kuberay/operator, tag: v1.8.0, pullPolicy: IfNotPresent}
operatorCommand: /manager
imagePullSecrets: []
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
podSecurityContext: {}
env:
labels: {}
annotations: {}
resources:
  limits: {cpu: 100m, memory: 512Mi}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
livenessProbe: {initialDelaySeconds: 10, periodSeconds: 5, failureThreshold: 5}
readinessProbe: {initialDelaySeconds: 10, periodSeconds: 5, failureThreshold: 5}
serviceAccount: {create: true, name: kuberay-operator}
service: {type: ClusterIP, port: 8080}
logging: {stdoutEncoder: json, fileEncoder: json, baseDir: "", fileName: "", sizeLimit: ""}
batchScheduler: {enabled: false, name: ""}
featureGates:
  - {name: RayClusterStatusConditions, enabled: true}
  - {name: RayJobDeletionPolicy, enabled: true}
  - {name: RayMultiHostIndexing, enabled: true}
  - {name: RayServiceIncrementalUpgrade, enabled: true}
  - {name: RayCronJob, enabled: false}
  - {name: RayClusterMTLS, enabled: false}
  - {name: RayClusterNetworkPolicy, enabled: false}
  - {name: RayClusterHistoryServer, enabled: false}
  - {name: RayNodeEventForwarder, enabled: false}
  - {name: NodeLabelDelivery, enabled: false}
webhooks: {enabled: false}
nodeEventForwarder: {enabled: false, sources: [], reasons: [], types: [Warning]}
collectorImage: ""
leaderElectionEnabled: true
metrics:
  enabled: true
  serviceMonitor: {enabled: false, interval: 30s, honorLabels: true, additionalLabels: {}, namespace: ""}
reconcileConcurrency: 1
kubeClient: {qps: 100, burst: 200}
configuration:
  enabled: false
  defaultContainerEnvs: []
  defaultPodAnnotations: {}
  defaultPodLabels: {}
  headSidecarContainers: []
  workerSidecarContainers: []
  allowedNodeLabels: []
singleNamespaceInstall: false
rbacEnable: true
crNamespacedRbacEnable: true
