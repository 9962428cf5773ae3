# Generated from api/ray_api by `python -m hack.crdgen`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rayjobs.ray.io}
spec:
  group: ray.io
  names:
    categories: [all]
    kind: RayJob
    listKind: RayJobList
    plural: rayjobs
    singular: rayjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - {jsonPath: .status.jobStatus, name: job status, type: string}
    - {jsonPath: .status.jobDeploymentStatus, name: deployment status, type: string}
    - {jsonPath: .status.rayClusterName, name: ray cluster name, type: string}
    - {jsonPath: .status.startTime, name: start time, type: string}
    - {jsonPath: .status.endTime, name: end time, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: age, type: date}
    - {jsonPath: .status.reason, name: reason, priority: 1, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="UpToDate")].status', name: up-to-date, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="UpToDate")].reason', name: up-to-date reason, priority: 1, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="Accepted")].reason', name: spec, priority: 1, type: string}
    name: v1
    schema:
      openAPIV3Schema:
        description: A Ray job that runs once, on a RayCluster of its own or on an existing one.
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: The job and the cluster that are wanted.
            properties:
              activeDeadlineSeconds: {description: 'Fails the RayJob, with no retry, this long after status.startTime.', format: int32, type: integer}
              backoffLimit: {default: 0, description: 'How often a failed job is run again, each time on a new cluster.', format: int32, type: integer}
              clusterSelector:
                additionalProperties: {type: string}
                description: Runs the job on the existing RayCluster that the key ray.io/cluster names, and creates none.
                type: object
              deletionStrategy:
                description: What to delete once the RayJob has finished, depending on its result.
                properties:
                  deletionRules:
                    description: Steps of clean-up, each with its own delay. Not with shutdownAfterJobFinishes.
                    items:
                      properties:
                        condition:
                          description: For which result the rule applies, and when.
                          properties:
                            jobDeploymentStatus:
                              description: Matches this value of status.jobDeploymentStatus.
                              enum: [Failed]
                              type: string
                            jobStatus:
                              description: Matches this value of status.jobStatus.
                              enum: [SUCCEEDED, FAILED]
                              type: string
                            ttlSeconds: {default: 0, description: How long to wait after status.endTime., format: int32, minimum: 0, type: integer}
                          type: object
                          x-kubernetes-validations:
                          - {message: give exactly one of jobStatus and jobDeploymentStatus, rule: has(self.jobStatus) != has(self.jobDeploymentStatus)}
                        policy:
                          description: What to delete.
                          enum: [DeleteCluster, DeleteWorkers, DeleteSelf, DeleteNone]
                          type: string
                      required: [condition, policy]
                      type: object
                    minItems: 1
                    type: array
                  onFailure:
                    description: 'Applies ttlSecondsAfterFinished after failure. Deprecated: use deletionRules.'
                    properties:
                      policy:
                        description: What to delete.
                        enum: [DeleteCluster, DeleteWorkers, DeleteSelf, DeleteNone]
                        type: string
                    type: object
                  onSuccess:
                    description: 'Applies ttlSecondsAfterFinished after success. Deprecated: use deletionRules.'
                    properties:
                      policy:
                        description: What to delete.
                        enum: [DeleteCluster, DeleteWorkers, DeleteSelf, DeleteNone]
                        type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - {message: 'give either deletionRules, or both onSuccess and onFailure', rule: has(self.onSuccess) == has(self.onFailure) && has(self.onSuccess) != has(self.deletionRules)}
              entrypoint: {description: 'The job''s command line. Ray''s shell runs it, with any variables of the submitter filled in.', type: string}
              entrypointNumCpus: {description: CPUs to reserve for the driver., type: number}
              entrypointNumGpus: {description: GPUs to reserve for the driver., type: number}
              entrypointResources: {description: 'Other resources to reserve for the driver, as a JSON object of numbers.', type: string}
              jobId: {description: 'Ray''s submission ID. Unset, one is generated; in InteractiveMode, set it to the ID you submit.', type: string}
              managedBy:
                description: The controller that manages this resource. With kueue.x-k8s.io/multikueue, this operator ignores it. The value cannot be changed.
                type: string
                x-kubernetes-validations:
                - {message: managedBy cannot be changed; create a new resource, rule: self == oldSelf}
                - {message: managedBy must be ray.io/kuberay-operator or kueue.x-k8s.io/multikueue, rule: 'self in [''ray.io/kuberay-operator'', ''kueue.x-k8s.io/multikueue'']'}
              metadata:
                additionalProperties: {type: string}
                description: Metadata that Ray keeps with the job.
                type: object
              preRunningDeadlineSeconds: {description: Fails an attempt whose job Ray does not have this long after status.startTime., format: int32, minimum: 1, type: integer}
              rayClusterSpec:
                description: The cluster to create for each attempt.
                properties:
                  authOptions:
                    description: Token authentication for Ray's own endpoints.
                    properties:
                      enableK8sTokenAuth: {description: Uses Kubernetes service account tokens instead of a Secret. Needs Ray 2.55., type: boolean}
                      mode:
                        description: Required. With token, Ray refuses requests that lack the token; this needs Ray 2.52.
                        enum: [disabled, token]
                        type: string
                      secretName: {description: 'A Secret with the token under the key auth_token. If unset, one is generated.', type: string}
                    type: object
                  autoscalerOptions:
                    description: Settings of that autoscaler.
                    properties:
                      args:
                        description: Replaces the sidecar's arguments, which start the autoscaler.
                        items: {type: string}
                        type: array
                      command:
                        description: Replaces the sidecar's command, a shell.
                        items: {type: string}
                        type: array
                      env:
                        description: More environment variables for the sidecar.
                        items:
                          properties:
                            name: {type: string}
                            value: {type: string}
                            valueFrom:
                              properties:
                                configMapKeyRef:
                                  properties:
                                    key: {type: string}
                                    name: {default: '', type: string}
                                    optional: {type: boolean}
                                  required: [key]
                                  type: object
                                  x-kubernetes-map-type: atomic
                                fieldRef:
                                  properties:
                                    apiVersion: {type: string}
                                    fieldPath: {type: string}
                                  required: [fieldPath]
                                  type: object
                                  x-kubernetes-map-type: atomic
                                fileKeyRef:
                                  properties:
                                    key: {type: string}
                                    optional: {default: false, type: boolean}
                                    path: {type: string}
                                    volumeName: {type: string}
                                  required: [volumeName, path, key]
                                  type: object
                                  x-kubernetes-map-type: atomic
                                resourceFieldRef:
                                  properties:
                                    containerName: {type: string}
                                    divisor:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                      x-kubernetes-int-or-string: true
                                    resource: {type: string}
                                  required: [resource]
                                  type: object
                                  x-kubernetes-map-type: atomic
                                secretKeyRef:
                                  properties:
                                    key: {type: string}
                                    name: {default: '', type: string}
                                    optional: {type: boolean}
                                  required: [key]
                                  type: object
                                  x-kubernetes-map-type: atomic
                              type: object
                          required: [name]
                          type: object
                        type: array
                      envFrom:
                        description: Sources of environment variables for the sidecar.
                        items:
                          properties:
                            configMapRef:
                              properties:
                                name: {default: '', type: string}
                                optional: {type: boolean}
                              type: object
                              x-kubernetes-map-type: atomic
                            prefix: {type: string}
                            secretRef:
                              properties:
                                name: {default: '', type: string}
                                optional: {type: boolean}
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        type: array
                      idleTimeoutSeconds: {description: How long a worker may be idle before it is removed. Defaults to 60., format: int32, type: integer}
                      image: {description: The sidecar's image. Defaults to the image of the head's Ray container., type: string}
                      imagePullPolicy: {description: When to pull that image. Defaults to IfNotPresent., type: string}
                      resources:
                        description: Replaces the sidecar's 500m CPU and 512Mi of memory.
                        properties:
                          claims:
                            items:
                              properties:
                                name: {type: string}
                                request: {type: string}
                              required: [name]
                              type: object
                            type: array
                            x-kubernetes-list-map-keys: [name]
                            x-kubernetes-list-type: map
                          limits:
                            additionalProperties:
                              anyOf:
                              - {type: integer}
                              - {type: string}
                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - {type: integer}
                              - {type: string}
                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      securityContext:
                        description: The sidecar's security context.
                        properties:
                          allowPrivilegeEscalation: {type: boolean}
                          appArmorProfile:
                            properties:
                              localhostProfile: {type: string}
                              type: {type: string}
                            required: [type]
                            type: object
                          capabilities:
                            properties:
                              add:
                                items: {type: string}
                                type: array
                              drop:
                                items: {type: string}
                                type: array
                            type: object
                          privileged: {type: boolean}
                          procMount: {type: string}
                          readOnlyRootFilesystem: {type: boolean}
                          runAsGroup: {format: int64, type: integer}
                          runAsNonRoot: {type: boolean}
                          runAsUser: {format: int64, type: integer}
                          seLinuxOptions:
                            properties:
                              level: {type: string}
                              role: {type: string}
                              type: {type: string}
                              user: {type: string}
                            type: object
                          seccompProfile:
                            properties:
                              localhostProfile: {type: string}
                              type: {type: string}
                            required: [type]
                            type: object
                          windowsOptions:
                            properties:
                              gmsaCredentialSpec: {type: string}
                              gmsaCredentialSpecName: {type: string}
                              hostProcess: {type: boolean}
                              runAsUserName: {type: string}
                            type: object
                        type: object
                      upscalingMode:
                        description: Conservative limits how many workers start at once; the other two do not.
                        enum: [Default, Aggressive, Conservative]
                        type: string
                      version:
                        description: 'Which autoscaler runs. If unset, Ray chooses: v2 from Ray 2.47.'
                        enum: [v1, v2]
                        type: string
                      volumeMounts:
                        description: Volumes of the head Pod to mount in the sidecar.
                        items:
                          properties:
                            bindMountOptions:
                              items: {type: string}
                              type: array
                              x-kubernetes-list-type: set
                            mountPath: {type: string}
                            mountPropagation: {type: string}
                            name: {type: string}
                            readOnly: {type: boolean}
                            recursiveReadOnly: {type: string}
                            subPath: {type: string}
                            subPathExpr: {type: string}
                          required: [name, mountPath]
                          type: object
                        type: array
                    type: object
                  enableInTreeAutoscaling: {description: Runs Ray's autoscaler in the head Pod. It then sets each group's replicas., type: boolean}
                  gcsFaultToleranceOptions:
                    description: Keeps the head's state in Redis or on a volume, so that workers survive a head restart.
                    properties:
                      activePassiveHeadOptions:
                        description: A standby head. Not supported.
                        properties:
                          enabled: {description: Asks for a standby head. Not supported., type: boolean}
                          leaseDurationSeconds: {default: 15, description: How long the active head's lease lasts., format: int32, minimum: 1, type: integer}
                          renewDeadlineSeconds: {default: 10, description: How long that head tries to renew it., format: int32, minimum: 1, type: integer}
                          retryPeriodSeconds: {default: 2, description: The time between two tries., format: int32, minimum: 1, type: integer}
                        type: object
                      backend:
                        description: Where GCS state is stored. Defaults to redis; rocksdb uses a volume. The value cannot be changed.
                        enum: [redis, rocksdb]
                        type: string
                        x-kubernetes-validations:
                        - {message: backend cannot be changed; create a new resource, rule: self == oldSelf}
                      externalStorageNamespace: {description: Separates this cluster's keys from others in Redis. Defaults to the RayCluster's UID., type: string}
                      redisAddress: {description: 'Redis as host:port, or as a redis:// or rediss:// URL.', type: string}
                      redisPassword:
                        description: The password for Redis.
                        properties:
                          value: {description: The value in plain text., type: string}
                          valueFrom:
                            description: Where to read the value, such as a Secret.
                            properties:
                              configMapKeyRef:
                                properties:
                                  key: {type: string}
                                  name: {default: '', type: string}
                                  optional: {type: boolean}
                                required: [key]
                                type: object
                                x-kubernetes-map-type: atomic
                              fieldRef:
                                properties:
                                  apiVersion: {type: string}
                                  fieldPath: {type: string}
                                required: [fieldPath]
                                type: object
                                x-kubernetes-map-type: atomic
                              fileKeyRef:
                                properties:
                                  key: {type: string}
                                  optional: {default: false, type: boolean}
                                  path: {type: string}
                                  volumeName: {type: string}
                                required: [volumeName, path, key]
                                type: object
                                x-kubernetes-map-type: atomic
                              resourceFieldRef:
                                properties:
                                  containerName: {type: string}
                                  divisor:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  resource: {type: string}
                                required: [resource]
                                type: object
                                x-kubernetes-map-type: atomic
                              secretKeyRef:
                                properties:
                                  key: {type: string}
                                  name: {default: '', type: string}
                                  optional: {type: boolean}
                                required: [key]
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                        type: object
                      redisUsername:
                        description: The user to log in to Redis as.
                        properties:
                          value: {description: The value in plain text., type: string}
                          valueFrom:
                            description: Where to read the value, such as a Secret.
                            properties:
                              configMapKeyRef:
                                properties:
                                  key: {type: string}
                                  name: {default: '', type: string}
                                  optional: {type: boolean}
                                required: [key]
                                type: object
                                x-kubernetes-map-type: atomic
                              fieldRef:
                                properties:
                                  apiVersion: {type: string}
                                  fieldPath: {type: string}
                                required: [fieldPath]
                                type: object
                                x-kubernetes-map-type: atomic
                              fileKeyRef:
                                properties:
                                  key: {type: string}
                                  optional: {default: false, type: boolean}
                                  path: {type: string}
                                  volumeName: {type: string}
                                required: [volumeName, path, key]
                                type: object
                                x-kubernetes-map-type: atomic
                              resourceFieldRef:
                                properties:
                                  containerName: {type: string}
                                  divisor:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  resource: {type: string}
                                required: [resource]
                                type: object
                                x-kubernetes-map-type: atomic
                              secretKeyRef:
                                properties:
                                  key: {type: string}
                                  name: {default: '', type: string}
                                  optional: {type: boolean}
                                required: [key]
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                        type: object
                      storage:
                        description: The volume of the rocksdb backend.
                        properties:
                          accessModes:
                            description: The access modes of a new claim.
                            items: {type: string}
                            type: array
                          claimName: {description: An existing PersistentVolumeClaim to use., type: string}
                          deletionPolicy:
                            description: Whether a new claim is kept after the cluster is deleted.
                            enum: [DeleteWithCluster, Retain]
                            type: string
                          size:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            description: The size of a new claim.
                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                            x-kubernetes-int-or-string: true
                          storageClassName: {description: The storage class of a new claim., type: string}
                          subPath: {description: The directory to use within the volume., type: string}
                        type: object
                    type: object
                  headGroupSpec:
                    description: The head Pod and its Service.
                    properties:
                      enableIngress: {description: Publishes the dashboard through an Ingress., type: boolean}
                      headService:
                        description: A template for the head Service. Its selector and namespace are ignored. Setting it, even empty, turns off the headless default; headServiceCustomLabels adds labels and keeps that default.
                        properties:
                          apiVersion: {type: string}
                          kind: {type: string}
                          metadata:
                            properties:
                              annotations:
                                additionalProperties: {type: string}
                                type: object
                              finalizers:
                                items: {type: string}
                                type: array
                              labels:
                                additionalProperties: {type: string}
                                type: object
                              name: {type: string}
                              namespace: {type: string}
                            type: object
                          spec:
                            properties:
                              allocateLoadBalancerNodePorts: {type: boolean}
                              clusterIP: {type: string}
                              clusterIPs:
                                items: {type: string}
                                type: array
                              externalIPs:
                                items: {type: string}
                                type: array
                              externalName: {type: string}
                              externalTrafficPolicy: {type: string}
                              healthCheckNodePort: {format: int32, type: integer}
                              internalTrafficPolicy: {type: string}
                              ipFamilies:
                                items: {type: string}
                                type: array
                              ipFamilyPolicy: {type: string}
                              loadBalancerClass: {type: string}
                              loadBalancerIP: {type: string}
                              loadBalancerSourceRanges:
                                items: {type: string}
                                type: array
                              ports:
                                items:
                                  properties:
                                    appProtocol: {type: string}
                                    name: {type: string}
                                    nodePort: {format: int32, type: integer}
                                    port: {format: int32, type: integer}
                                    protocol: {default: TCP, type: string}
                                    targetPort:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                  required: [port]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [port, protocol]
                                x-kubernetes-list-type: map
                              publishNotReadyAddresses: {type: boolean}
                              selector:
                                additionalProperties: {type: string}
                                type: object
                                x-kubernetes-map-type: atomic
                              sessionAffinity: {type: string}
                              sessionAffinityConfig:
                                properties:
                                  clientIP:
                                    properties:
                                      timeoutSeconds: {format: int32, type: integer}
                                    type: object
                                type: object
                              trafficDistribution: {type: string}
                              type: {type: string}
                            type: object
                          status:
                            properties:
                              conditions:
                                items:
                                  properties:
                                    lastTransitionTime: {format: date-time, type: string}
                                    message: {type: string}
                                    observedGeneration: {format: int64, type: integer}
                                    reason: {type: string}
                                    status: {type: string}
                                    type: {type: string}
                                  required: [type, status, lastTransitionTime, reason, message]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [type]
                                x-kubernetes-list-type: map
                              loadBalancer:
                                properties:
                                  ingress:
                                    items:
                                      properties:
                                        hostname: {type: string}
                                        ip: {type: string}
                                        ipMode: {type: string}
                                        ports:
                                          items:
                                            properties:
                                              error: {type: string}
                                              port: {format: int32, type: integer}
                                              protocol: {type: string}
                                            required: [port, protocol]
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                type: object
                            type: object
                        type: object
                      ingressOptions:
                        description: Host, path and TLS of that Ingress.
                        properties:
                          host: {description: The host name to match. Defaults to any host., type: string}
                          path: {description: The URL path of the dashboard. Defaults to /., type: string}
                          pathType:
                            description: How path is matched. Defaults to Prefix.
                            enum: [Exact, Prefix, ImplementationSpecific]
                            type: string
                          tls:
                            description: Certificates, as in an Ingress.
                            items:
                              properties:
                                hosts:
                                  items: {type: string}
                                  type: array
                                secretName: {type: string}
                              type: object
                            type: array
                        type: object
                      labels:
                        additionalProperties: {type: string}
                        description: Ray node labels for scheduling. The Pods get them as labels too.
                        type: object
                      rayStartParams:
                        additionalProperties: {type: string}
                        description: Options for `ray start`, without their dashes. "true" gives a bare flag and "false" leaves it out. The shell expands values.
                        type: object
                      resources:
                        additionalProperties: {type: string}
                        description: 'Ray''s logical resources per node, as quantities: CPU, GPU, memory or custom names. Replaces the start parameters num-cpus, num-gpus, memory and resources.'
                        type: object
                      serviceType: {description: 'The type of the head and serve Services. If unset or ClusterIP, the head Service is headless.', type: string}
                      template:
                        description: The Pod to run. Ray starts in its first container, whatever its name.
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties: {type: string}
                                type: object
                              finalizers:
                                items: {type: string}
                                type: array
                              labels:
                                additionalProperties: {type: string}
                                type: object
                              name: {type: string}
                              namespace: {type: string}
                            type: object
                          spec:
                            properties:
                              activeDeadlineSeconds: {format: int64, type: integer}
                              affinity:
                                properties:
                                  nodeAffinity:
                                    properties:
                                      preferredDuringSchedulingIgnoredDuringExecution:
                                        items:
                                          properties:
                                            preference:
                                              properties:
                                                matchExpressions:
                                                  items:
                                                    properties:
                                                      key: {type: string}
                                                      operator: {type: string}
                                                      values:
                                                        items: {type: string}
                                                        type: array
                                                    required: [key, operator]
                                                    type: object
                                                  type: array
                                                matchFields:
                                                  items:
                                                    properties:
                                                      key: {type: string}
                                                      operator: {type: string}
                                                      values:
                                                        items: {type: string}
                                                        type: array
                                                    required: [key, operator]
                                                    type: object
                                                  type: array
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            weight: {format: int32, type: integer}
                                          required: [weight, preference]
                                          type: object
                                        type: array
                                      requiredDuringSchedulingIgnoredDuringExecution:
                                        properties:
                                          nodeSelectorTerms:
                                            items:
                                              properties:
                                                matchExpressions:
                                                  items:
                                                    properties:
                                                      key: {type: string}
                                                      operator: {type: string}
                                                      values:
                                                        items: {type: string}
                                                        type: array
                                                    required: [key, operator]
                                                    type: object
                                                  type: array
                                                matchFields:
                                                  items:
                                                    properties:
                                                      key: {type: string}
                                                      operator: {type: string}
                                                      values:
                                                        items: {type: string}
                                                        type: array
                                                    required: [key, operator]
                                                    type: object
                                                  type: array
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            type: array
                                        required: [nodeSelectorTerms]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                    type: object
                                  podAffinity:
                                    properties:
                                      preferredDuringSchedulingIgnoredDuringExecution:
                                        items:
                                          properties:
                                            podAffinityTerm:
                                              properties:
                                                labelSelector:
                                                  properties:
                                                    matchExpressions:
                                                      items:
                                                        properties:
                                                          key: {type: string}
                                                          operator: {type: string}
                                                          values:
                                                            items: {type: string}
                                                            type: array
                                                        required: [key, operator]
                                                        type: object
                                                      type: array
                                                    matchLabels:
                                                      additionalProperties: {type: string}
                                                      type: object
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                matchLabelKeys:
                                                  items: {type: string}
                                                  type: array
                                                mismatchLabelKeys:
                                                  items: {type: string}
                                                  type: array
                                                namespaceSelector:
                                                  properties:
                                                    matchExpressions:
                                                      items:
                                                        properties:
                                                          key: {type: string}
                                                          operator: {type: string}
                                                          values:
                                                            items: {type: string}
                                                            type: array
                                                        required: [key, operator]
                                                        type: object
                                                      type: array
                                                    matchLabels:
                                                      additionalProperties: {type: string}
                                                      type: object
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                namespaces:
                                                  items: {type: string}
                                                  type: array
                                                topologyKey: {type: string}
                                              required: [topologyKey]
                                              type: object
                                            weight: {format: int32, type: integer}
                                          required: [weight, podAffinityTerm]
                                          type: object
                                        type: array
                                      requiredDuringSchedulingIgnoredDuringExecution:
                                        items:
                                          properties:
                                            labelSelector:
                                              properties:
                                                matchExpressions:
                                                  items:
                                                    properties:
                                                      key: {type: string}
                                                      operator: {type: string}
                                                      values:
                                                        items: {type: string}
                                                        type: array
                                                    required: [key, operator]
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties: {type: string}
                                                  type: object
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            matchLabelKeys:
                                              items: {type: string}
                                              type: array
                                            mismatchLabelKeys:
                                              items: {type: string}
                                              type: array
                                            namespaceSelector:
                                              properties:
                                                matchExpressions:
                                                  items:
                                                    properties:
                                                      key: {type: string}
                                                      operator: {type: string}
                                                      values:
                                                        items: {type: string}
                                                        type: array
                                                    required: [key, operator]
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties: {type: string}
                                                  type: object
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            namespaces:
                                              items: {type: string}
                                              type: array
                                            topologyKey: {type: string}
                                          required: [topologyKey]
                                          type: object
                                        type: array
                                    type: object
                                  podAntiAffinity:
                                    properties:
                                      preferredDuringSchedulingIgnoredDuringExecution:
                                        items:
                                          properties:
                                            podAffinityTerm:
                                              properties:
                                                labelSelector:
                                                  properties:
                                                    matchExpressions:
                                                      items:
                                                        properties:
                                                          key: {type: string}
                                                          operator: {type: string}
                                                          values:
                                                            items: {type: string}
                                                            type: array
                                                        required: [key, operator]
                                                        type: object
                                                      type: array
                                                    matchLabels:
                                                      additionalProperties: {type: string}
                                                      type: object
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                matchLabelKeys:
                                                  items: {type: string}
                                                  type: array
                                                mismatchLabelKeys:
                                                  items: {type: string}
                                                  type: array
                                                namespaceSelector:
                                                  properties:
                                                    matchExpressions:
                                                      items:
                                                        properties:
                                                          key: {type: string}
                                                          operator: {type: string}
                                                          values:
                                                            items: {type: string}
                                                            type: array
                                                        required: [key, operator]
                                                        type: object
                                                      type: array
                                                    matchLabels:
                                                      additionalProperties: {type: string}
                                                      type: object
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                namespaces:
                                                  items: {type: string}
                                                  type: array
                                                topologyKey: {type: string}
                                              required: [topologyKey]
                                              type: object
                                            weight: {format: int32, type: integer}
                                          required: [weight, podAffinityTerm]
                                          type: object
                                        type: array
                                      requiredDuringSchedulingIgnoredDuringExecution:
                                        items:
                                          properties:
                                            labelSelector:
                                              properties:
                                                matchExpressions:
                                                  items:
                                                    properties:
                                                      key: {type: string}
                                                      operator: {type: string}
                                                      values:
                                                        items: {type: string}
                                                        type: array
                                                    required: [key, operator]
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties: {type: string}
                                                  type: object
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            matchLabelKeys:
                                              items: {type: string}
                                              type: array
                                            mismatchLabelKeys:
                                              items: {type: string}
                                              type: array
                                            namespaceSelector:
                                              properties:
                                                matchExpressions:
                                                  items:
                                                    properties:
                                                      key: {type: string}
                                                      operator: {type: string}
                                                      values:
                                                        items: {type: string}
                                                        type: array
                                                    required: [key, operator]
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties: {type: string}
                                                  type: object
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            namespaces:
                                              items: {type: string}
                                              type: array
                                            topologyKey: {type: string}
                                          required: [topologyKey]
                                          type: object
                                        type: array
                                    type: object
                                type: object
                              automountServiceAccountToken: {type: boolean}
                              containers:
                                items:
                                  properties:
                                    args:
                                      items: {type: string}
                                      type: array
                                    command:
                                      items: {type: string}
                                      type: array
                                    env:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                          valueFrom:
                                            properties:
                                              configMapKeyRef:
                                                properties:
                                                  key: {type: string}
                                                  name: {default: '', type: string}
                                                  optional: {type: boolean}
                                                required: [key]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              fieldRef:
                                                properties:
                                                  apiVersion: {type: string}
                                                  fieldPath: {type: string}
                                                required: [fieldPath]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              fileKeyRef:
                                                properties:
                                                  key: {type: string}
                                                  optional: {default: false, type: boolean}
                                                  path: {type: string}
                                                  volumeName: {type: string}
                                                required: [volumeName, path, key]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              resourceFieldRef:
                                                properties:
                                                  containerName: {type: string}
                                                  divisor:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                    x-kubernetes-int-or-string: true
                                                  resource: {type: string}
                                                required: [resource]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              secretKeyRef:
                                                properties:
                                                  key: {type: string}
                                                  name: {default: '', type: string}
                                                  optional: {type: boolean}
                                                required: [key]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                            type: object
                                        required: [name]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [name]
                                      x-kubernetes-list-type: map
                                    envFrom:
                                      items:
                                        properties:
                                          configMapRef:
                                            properties:
                                              name: {default: '', type: string}
                                              optional: {type: boolean}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          prefix: {type: string}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                              optional: {type: boolean}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                        type: object
                                      type: array
                                    image: {type: string}
                                    imagePullPolicy: {type: string}
                                    lifecycle:
                                      properties:
                                        postStart:
                                          properties:
                                            exec:
                                              properties:
                                                command:
                                                  items: {type: string}
                                                  type: array
                                              type: object
                                            httpGet:
                                              properties:
                                                host: {type: string}
                                                httpHeaders:
                                                  items:
                                                    properties:
                                                      name: {type: string}
                                                      value: {type: string}
                                                    required: [name, value]
                                                    type: object
                                                  type: array
                                                path: {type: string}
                                                port:
                                                  anyOf:
                                                  - {type: integer}
                                                  - {type: string}
                                                  x-kubernetes-int-or-string: true
                                                protocol: {type: string}
                                                scheme: {type: string}
                                              required: [port]
                                              type: object
                                            sleep:
                                              properties:
                                                seconds: {format: int64, type: integer}
                                              required: [seconds]
                                              type: object
                                            tcpSocket:
                                              properties:
                                                host: {type: string}
                                                port:
                                                  anyOf:
                                                  - {type: integer}
                                                  - {type: string}
                                                  x-kubernetes-int-or-string: true
                                              required: [port]
                                              type: object
                                          type: object
                                        preStop:
                                          properties:
                                            exec:
                                              properties:
                                                command:
                                                  items: {type: string}
                                                  type: array
                                              type: object
                                            httpGet:
                                              properties:
                                                host: {type: string}
                                                httpHeaders:
                                                  items:
                                                    properties:
                                                      name: {type: string}
                                                      value: {type: string}
                                                    required: [name, value]
                                                    type: object
                                                  type: array
                                                path: {type: string}
                                                port:
                                                  anyOf:
                                                  - {type: integer}
                                                  - {type: string}
                                                  x-kubernetes-int-or-string: true
                                                protocol: {type: string}
                                                scheme: {type: string}
                                              required: [port]
                                              type: object
                                            sleep:
                                              properties:
                                                seconds: {format: int64, type: integer}
                                              required: [seconds]
                                              type: object
                                            tcpSocket:
                                              properties:
                                                host: {type: string}
                                                port:
                                                  anyOf:
                                                  - {type: integer}
                                                  - {type: string}
                                                  x-kubernetes-int-or-string: true
                                              required: [port]
                                              type: object
                                          type: object
                                        stopSignal: {type: string}
                                      type: object
                                    livenessProbe:
                                      properties:
                                        exec:
                                          properties:
                                            command:
                                              items: {type: string}
                                              type: array
                                          type: object
                                        failureThreshold: {format: int32, type: integer}
                                        grpc:
                                          properties:
                                            mode: {type: string}
                                            port: {format: int32, type: integer}
                                            service: {default: '', type: string}
                                          required: [port]
                                          type: object
                                        httpGet:
                                          properties:
                                            host: {type: string}
                                            httpHeaders:
                                              items:
                                                properties:
                                                  name: {type: string}
                                                  value: {type: string}
                                                required: [name, value]
                                                type: object
                                              type: array
                                            path: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                            protocol: {type: string}
                                            scheme: {type: string}
                                          required: [port]
                                          type: object
                                        initialDelaySeconds: {format: int32, type: integer}
                                        periodSeconds: {format: int32, type: integer}
                                        successThreshold: {format: int32, type: integer}
                                        tcpSocket:
                                          properties:
                                            host: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                          required: [port]
                                          type: object
                                        terminationGracePeriodSeconds: {format: int64, type: integer}
                                        timeoutSeconds: {format: int32, type: integer}
                                      type: object
                                    name: {type: string}
                                    ports:
                                      items:
                                        properties:
                                          containerPort: {format: int32, type: integer}
                                          hostIP: {type: string}
                                          hostPort: {format: int32, type: integer}
                                          name: {type: string}
                                          protocol: {default: TCP, type: string}
                                        required: [containerPort]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [containerPort, protocol]
                                      x-kubernetes-list-type: map
                                    readinessProbe:
                                      properties:
                                        exec:
                                          properties:
                                            command:
                                              items: {type: string}
                                              type: array
                                          type: object
                                        failureThreshold: {format: int32, type: integer}
                                        grpc:
                                          properties:
                                            mode: {type: string}
                                            port: {format: int32, type: integer}
                                            service: {default: '', type: string}
                                          required: [port]
                                          type: object
                                        httpGet:
                                          properties:
                                            host: {type: string}
                                            httpHeaders:
                                              items:
                                                properties:
                                                  name: {type: string}
                                                  value: {type: string}
                                                required: [name, value]
                                                type: object
                                              type: array
                                            path: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                            protocol: {type: string}
                                            scheme: {type: string}
                                          required: [port]
                                          type: object
                                        initialDelaySeconds: {format: int32, type: integer}
                                        periodSeconds: {format: int32, type: integer}
                                        successThreshold: {format: int32, type: integer}
                                        tcpSocket:
                                          properties:
                                            host: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                          required: [port]
                                          type: object
                                        terminationGracePeriodSeconds: {format: int64, type: integer}
                                        timeoutSeconds: {format: int32, type: integer}
                                      type: object
                                    resizePolicy:
                                      items:
                                        properties:
                                          resourceName: {type: string}
                                          restartPolicy: {type: string}
                                        required: [resourceName, restartPolicy]
                                        type: object
                                      type: array
                                    resources:
                                      properties:
                                        claims:
                                          items:
                                            properties:
                                              name: {type: string}
                                              request: {type: string}
                                            required: [name]
                                            type: object
                                          type: array
                                          x-kubernetes-list-map-keys: [name]
                                          x-kubernetes-list-type: map
                                        limits:
                                          additionalProperties:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                        requests:
                                          additionalProperties:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                      type: object
                                    restartPolicy: {type: string}
                                    restartPolicyRules:
                                      items:
                                        properties:
                                          action: {type: string}
                                          exitCodes:
                                            properties:
                                              operator: {type: string}
                                              values:
                                                items: {format: int32, type: integer}
                                                type: array
                                                x-kubernetes-list-type: set
                                            required: [operator]
                                            type: object
                                        required: [action]
                                        type: object
                                      type: array
                                    securityContext:
                                      properties:
                                        allowPrivilegeEscalation: {type: boolean}
                                        appArmorProfile:
                                          properties:
                                            localhostProfile: {type: string}
                                            type: {type: string}
                                          required: [type]
                                          type: object
                                        capabilities:
                                          properties:
                                            add:
                                              items: {type: string}
                                              type: array
                                            drop:
                                              items: {type: string}
                                              type: array
                                          type: object
                                        privileged: {type: boolean}
                                        procMount: {type: string}
                                        readOnlyRootFilesystem: {type: boolean}
                                        runAsGroup: {format: int64, type: integer}
                                        runAsNonRoot: {type: boolean}
                                        runAsUser: {format: int64, type: integer}
                                        seLinuxOptions:
                                          properties:
                                            level: {type: string}
                                            role: {type: string}
                                            type: {type: string}
                                            user: {type: string}
                                          type: object
                                        seccompProfile:
                                          properties:
                                            localhostProfile: {type: string}
                                            type: {type: string}
                                          required: [type]
                                          type: object
                                        windowsOptions:
                                          properties:
                                            gmsaCredentialSpec: {type: string}
                                            gmsaCredentialSpecName: {type: string}
                                            hostProcess: {type: boolean}
                                            runAsUserName: {type: string}
                                          type: object
                                      type: object
                                    startupProbe:
                                      properties:
                                        exec:
                                          properties:
                                            command:
                                              items: {type: string}
                                              type: array
                                          type: object
                                        failureThreshold: {format: int32, type: integer}
                                        grpc:
                                          properties:
                                            mode: {type: string}
                                            port: {format: int32, type: integer}
                                            service: {default: '', type: string}
                                          required: [port]
                                          type: object
                                        httpGet:
                                          properties:
                                            host: {type: string}
                                            httpHeaders:
                                              items:
                                                properties:
                                                  name: {type: string}
                                                  value: {type: string}
                                                required: [name, value]
                                                type: object
                                              type: array
                                            path: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                            protocol: {type: string}
                                            scheme: {type: string}
                                          required: [port]
                                          type: object
                                        initialDelaySeconds: {format: int32, type: integer}
                                        periodSeconds: {format: int32, type: integer}
                                        successThreshold: {format: int32, type: integer}
                                        tcpSocket:
                                          properties:
                                            host: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                          required: [port]
                                          type: object
                                        terminationGracePeriodSeconds: {format: int64, type: integer}
                                        timeoutSeconds: {format: int32, type: integer}
                                      type: object
                                    stdin: {type: boolean}
                                    stdinOnce: {type: boolean}
                                    terminationMessagePath: {type: string}
                                    terminationMessagePolicy: {type: string}
                                    tty: {type: boolean}
                                    volumeDevices:
                                      items:
                                        properties:
                                          devicePath: {type: string}
                                          name: {type: string}
                                        required: [name, devicePath]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [devicePath]
                                      x-kubernetes-list-type: map
                                    volumeMounts:
                                      items:
                                        properties:
                                          bindMountOptions:
                                            items: {type: string}
                                            type: array
                                            x-kubernetes-list-type: set
                                          mountPath: {type: string}
                                          mountPropagation: {type: string}
                                          name: {type: string}
                                          readOnly: {type: boolean}
                                          recursiveReadOnly: {type: string}
                                          subPath: {type: string}
                                          subPathExpr: {type: string}
                                        required: [name, mountPath]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [mountPath]
                                      x-kubernetes-list-type: map
                                    workingDir: {type: string}
                                  required: [name]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                              dnsConfig:
                                properties:
                                  nameservers:
                                    items: {type: string}
                                    type: array
                                  options:
                                    items:
                                      properties:
                                        name: {type: string}
                                        value: {type: string}
                                      type: object
                                    type: array
                                  searches:
                                    items: {type: string}
                                    type: array
                                type: object
                              dnsPolicy: {type: string}
                              enableServiceLinks: {type: boolean}
                              ephemeralContainers:
                                items:
                                  properties:
                                    name: {type: string}
                                  required: [name]
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                              evictionResponders:
                                items:
                                  properties:
                                    name: {type: string}
                                    priority: {format: int32, type: integer}
                                  required: [name, priority]
                                  type: object
                                  x-kubernetes-map-type: atomic
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                              hostAliases:
                                items:
                                  properties:
                                    hostnames:
                                      items: {type: string}
                                      type: array
                                    ip: {type: string}
                                  required: [ip]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [ip]
                                x-kubernetes-list-type: map
                              hostIPC: {type: boolean}
                              hostNetwork: {type: boolean}
                              hostPID: {type: boolean}
                              hostUsers: {type: boolean}
                              hostname: {type: string}
                              hostnameOverride: {type: string}
                              imagePullSecrets:
                                items:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                              initContainers:
                                items:
                                  properties:
                                    args:
                                      items: {type: string}
                                      type: array
                                    command:
                                      items: {type: string}
                                      type: array
                                    env:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                          valueFrom:
                                            properties:
                                              configMapKeyRef:
                                                properties:
                                                  key: {type: string}
                                                  name: {default: '', type: string}
                                                  optional: {type: boolean}
                                                required: [key]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              fieldRef:
                                                properties:
                                                  apiVersion: {type: string}
                                                  fieldPath: {type: string}
                                                required: [fieldPath]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              fileKeyRef:
                                                properties:
                                                  key: {type: string}
                                                  optional: {default: false, type: boolean}
                                                  path: {type: string}
                                                  volumeName: {type: string}
                                                required: [volumeName, path, key]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              resourceFieldRef:
                                                properties:
                                                  containerName: {type: string}
                                                  divisor:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                    x-kubernetes-int-or-string: true
                                                  resource: {type: string}
                                                required: [resource]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              secretKeyRef:
                                                properties:
                                                  key: {type: string}
                                                  name: {default: '', type: string}
                                                  optional: {type: boolean}
                                                required: [key]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                            type: object
                                        required: [name]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [name]
                                      x-kubernetes-list-type: map
                                    envFrom:
                                      items:
                                        properties:
                                          configMapRef:
                                            properties:
                                              name: {default: '', type: string}
                                              optional: {type: boolean}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          prefix: {type: string}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                              optional: {type: boolean}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                        type: object
                                      type: array
                                    image: {type: string}
                                    imagePullPolicy: {type: string}
                                    lifecycle:
                                      properties:
                                        postStart:
                                          properties:
                                            exec:
                                              properties:
                                                command:
                                                  items: {type: string}
                                                  type: array
                                              type: object
                                            httpGet:
                                              properties:
                                                host: {type: string}
                                                httpHeaders:
                                                  items:
                                                    properties:
                                                      name: {type: string}
                                                      value: {type: string}
                                                    required: [name, value]
                                                    type: object
                                                  type: array
                                                path: {type: string}
                                                port:
                                                  anyOf:
                                                  - {type: integer}
                                                  - {type: string}
                                                  x-kubernetes-int-or-string: true
                                                protocol: {type: string}
                                                scheme: {type: string}
                                              required: [port]
                                              type: object
                                            sleep:
                                              properties:
                                                seconds: {format: int64, type: integer}
                                              required: [seconds]
                                              type: object
                                            tcpSocket:
                                              properties:
                                                host: {type: string}
                                                port:
                                                  anyOf:
                                                  - {type: integer}
                                                  - {type: string}
                                                  x-kubernetes-int-or-string: true
                                              required: [port]
                                              type: object
                                          type: object
                                        preStop:
                                          properties:
                                            exec:
                                              properties:
                                                command:
                                                  items: {type: string}
                                                  type: array
                                              type: object
                                            httpGet:
                                              properties:
                                                host: {type: string}
                                                httpHeaders:
                                                  items:
                                                    properties:
                                                      name: {type: string}
                                                      value: {type: string}
                                                    required: [name, value]
                                                    type: object
                                                  type: array
                                                path: {type: string}
                                                port:
                                                  anyOf:
                                                  - {type: integer}
                                                  - {type: string}
                                                  x-kubernetes-int-or-string: true
                                                protocol: {type: string}
                                                scheme: {type: string}
                                              required: [port]
                                              type: object
                                            sleep:
                                              properties:
                                                seconds: {format: int64, type: integer}
                                              required: [seconds]
                                              type: object
                                            tcpSocket:
                                              properties:
                                                host: {type: string}
                                                port:
                                                  anyOf:
                                                  - {type: integer}
                                                  - {type: string}
                                                  x-kubernetes-int-or-string: true
                                              required: [port]
                                              type: object
                                          type: object
                                        stopSignal: {type: string}
                                      type: object
                                    livenessProbe:
                                      properties:
                                        exec:
                                          properties:
                                            command:
                                              items: {type: string}
                                              type: array
                                          type: object
                                        failureThreshold: {format: int32, type: integer}
                                        grpc:
                                          properties:
                                            mode: {type: string}
                                            port: {format: int32, type: integer}
                                            service: {default: '', type: string}
                                          required: [port]
                                          type: object
                                        httpGet:
                                          properties:
                                            host: {type: string}
                                            httpHeaders:
                                              items:
                                                properties:
                                                  name: {type: string}
                                                  value: {type: string}
                                                required: [name, value]
                                                type: object
                                              type: array
                                            path: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                            protocol: {type: string}
                                            scheme: {type: string}
                                          required: [port]
                                          type: object
                                        initialDelaySeconds: {format: int32, type: integer}
                                        periodSeconds: {format: int32, type: integer}
                                        successThreshold: {format: int32, type: integer}
                                        tcpSocket:
                                          properties:
                                            host: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                          required: [port]
                                          type: object
                                        terminationGracePeriodSeconds: {format: int64, type: integer}
                                        timeoutSeconds: {format: int32, type: integer}
                                      type: object
                                    name: {type: string}
                                    ports:
                                      items:
                                        properties:
                                          containerPort: {format: int32, type: integer}
                                          hostIP: {type: string}
                                          hostPort: {format: int32, type: integer}
                                          name: {type: string}
                                          protocol: {default: TCP, type: string}
                                        required: [containerPort]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [containerPort, protocol]
                                      x-kubernetes-list-type: map
                                    readinessProbe:
                                      properties:
                                        exec:
                                          properties:
                                            command:
                                              items: {type: string}
                                              type: array
                                          type: object
                                        failureThreshold: {format: int32, type: integer}
                                        grpc:
                                          properties:
                                            mode: {type: string}
                                            port: {format: int32, type: integer}
                                            service: {default: '', type: string}
                                          required: [port]
                                          type: object
                                        httpGet:
                                          properties:
                                            host: {type: string}
                                            httpHeaders:
                                              items:
                                                properties:
                                                  name: {type: string}
                                                  value: {type: string}
                                                required: [name, value]
                                                type: object
                                              type: array
                                            path: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                            protocol: {type: string}
                                            scheme: {type: string}
                                          required: [port]
                                          type: object
                                        initialDelaySeconds: {format: int32, type: integer}
                                        periodSeconds: {format: int32, type: integer}
                                        successThreshold: {format: int32, type: integer}
                                        tcpSocket:
                                          properties:
                                            host: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                          required: [port]
                                          type: object
                                        terminationGracePeriodSeconds: {format: int64, type: integer}
                                        timeoutSeconds: {format: int32, type: integer}
                                      type: object
                                    resizePolicy:
                                      items:
                                        properties:
                                          resourceName: {type: string}
                                          restartPolicy: {type: string}
                                        required: [resourceName, restartPolicy]
                                        type: object
                                      type: array
                                    resources:
                                      properties:
                                        claims:
                                          items:
                                            properties:
                                              name: {type: string}
                                              request: {type: string}
                                            required: [name]
                                            type: object
                                          type: array
                                          x-kubernetes-list-map-keys: [name]
                                          x-kubernetes-list-type: map
                                        limits:
                                          additionalProperties:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                        requests:
                                          additionalProperties:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                      type: object
                                    restartPolicy: {type: string}
                                    restartPolicyRules:
                                      items:
                                        properties:
                                          action: {type: string}
                                          exitCodes:
                                            properties:
                                              operator: {type: string}
                                              values:
                                                items: {format: int32, type: integer}
                                                type: array
                                                x-kubernetes-list-type: set
                                            required: [operator]
                                            type: object
                                        required: [action]
                                        type: object
                                      type: array
                                    securityContext:
                                      properties:
                                        allowPrivilegeEscalation: {type: boolean}
                                        appArmorProfile:
                                          properties:
                                            localhostProfile: {type: string}
                                            type: {type: string}
                                          required: [type]
                                          type: object
                                        capabilities:
                                          properties:
                                            add:
                                              items: {type: string}
                                              type: array
                                            drop:
                                              items: {type: string}
                                              type: array
                                          type: object
                                        privileged: {type: boolean}
                                        procMount: {type: string}
                                        readOnlyRootFilesystem: {type: boolean}
                                        runAsGroup: {format: int64, type: integer}
                                        runAsNonRoot: {type: boolean}
                                        runAsUser: {format: int64, type: integer}
                                        seLinuxOptions:
                                          properties:
                                            level: {type: string}
                                            role: {type: string}
                                            type: {type: string}
                                            user: {type: string}
                                          type: object
                                        seccompProfile:
                                          properties:
                                            localhostProfile: {type: string}
                                            type: {type: string}
                                          required: [type]
                                          type: object
                                        windowsOptions:
                                          properties:
                                            gmsaCredentialSpec: {type: string}
                                            gmsaCredentialSpecName: {type: string}
                                            hostProcess: {type: boolean}
                                            runAsUserName: {type: string}
                                          type: object
                                      type: object
                                    startupProbe:
                                      properties:
                                        exec:
                                          properties:
                                            command:
                                              items: {type: string}
                                              type: array
                                          type: object
                                        failureThreshold: {format: int32, type: integer}
                                        grpc:
                                          properties:
                                            mode: {type: string}
                                            port: {format: int32, type: integer}
                                            service: {default: '', type: string}
                                          required: [port]
                                          type: object
                                        httpGet:
                                          properties:
                                            host: {type: string}
                                            httpHeaders:
                                              items:
                                                properties:
                                                  name: {type: string}
                                                  value: {type: string}
                                                required: [name, value]
                                                type: object
                                              type: array
                                            path: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                            protocol: {type: string}
                                            scheme: {type: string}
                                          required: [port]
                                          type: object
                                        initialDelaySeconds: {format: int32, type: integer}
                                        periodSeconds: {format: int32, type: integer}
                                        successThreshold: {format: int32, type: integer}
                                        tcpSocket:
                                          properties:
                                            host: {type: string}
                                            port:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              x-kubernetes-int-or-string: true
                                          required: [port]
                                          type: object
                                        terminationGracePeriodSeconds: {format: int64, type: integer}
                                        timeoutSeconds: {format: int32, type: integer}
                                      type: object
                                    stdin: {type: boolean}
                                    stdinOnce: {type: boolean}
                                    terminationMessagePath: {type: string}
                                    terminationMessagePolicy: {type: string}
                                    tty: {type: boolean}
                                    volumeDevices:
                                      items:
                                        properties:
                                          devicePath: {type: string}
                                          name: {type: string}
                                        required: [name, devicePath]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [devicePath]
                                      x-kubernetes-list-type: map
                                    volumeMounts:
                                      items:
                                        properties:
                                          bindMountOptions:
                                            items: {type: string}
                                            type: array
                                            x-kubernetes-list-type: set
                                          mountPath: {type: string}
                                          mountPropagation: {type: string}
                                          name: {type: string}
                                          readOnly: {type: boolean}
                                          recursiveReadOnly: {type: string}
                                          subPath: {type: string}
                                          subPathExpr: {type: string}
                                        required: [name, mountPath]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [mountPath]
                                      x-kubernetes-list-type: map
                                    workingDir: {type: string}
                                  required: [name]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                              nodeName: {type: string}
                              nodeSelector:
                                additionalProperties: {type: string}
                                type: object
                                x-kubernetes-map-type: atomic
                              os:
                                properties:
                                  name: {type: string}
                                required: [name]
                                type: object
                              overhead:
                                additionalProperties:
                                  anyOf:
                                  - {type: integer}
                                  - {type: string}
                                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                  x-kubernetes-int-or-string: true
                                type: object
                              preemptionPolicy: {type: string}
                              priority: {format: int32, type: integer}
                              priorityClassName: {type: string}
                              readinessGates:
                                items:
                                  properties:
                                    conditionType: {type: string}
                                  required: [conditionType]
                                  type: object
                                type: array
                              resourceClaims:
                                items:
                                  properties:
                                    name: {type: string}
                                    resourceClaimName: {type: string}
                                    resourceClaimTemplateName: {type: string}
                                  required: [name]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                              resources:
                                properties:
                                  claims:
                                    items:
                                      properties:
                                        name: {type: string}
                                        request: {type: string}
                                      required: [name]
                                      type: object
                                    type: array
                                    x-kubernetes-list-map-keys: [name]
                                    x-kubernetes-list-type: map
                                  limits:
                                    additionalProperties:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                      x-kubernetes-int-or-string: true
                                    type: object
                                  requests:
                                    additionalProperties:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                      x-kubernetes-int-or-string: true
                                    type: object
                                type: object
                              restartPolicy: {type: string}
                              runtimeClassName: {type: string}
                              schedulerName: {type: string}
                              schedulingGates:
                                items:
                                  properties:
                                    name: {type: string}
                                  required: [name]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                              schedulingGroup:
                                properties:
                                  podGroupName: {type: string}
                                type: object
                              securityContext:
                                properties:
                                  appArmorProfile:
                                    properties:
                                      localhostProfile: {type: string}
                                      type: {type: string}
                                    required: [type]
                                    type: object
                                  fsGroup: {format: int64, type: integer}
                                  fsGroupChangePolicy: {type: string}
                                  runAsGroup: {format: int64, type: integer}
                                  runAsNonRoot: {type: boolean}
                                  runAsUser: {format: int64, type: integer}
                                  seLinuxChangePolicy: {type: string}
                                  seLinuxOptions:
                                    properties:
                                      level: {type: string}
                                      role: {type: string}
                                      type: {type: string}
                                      user: {type: string}
                                    type: object
                                  seccompProfile:
                                    properties:
                                      localhostProfile: {type: string}
                                      type: {type: string}
                                    required: [type]
                                    type: object
                                  supplementalGroups:
                                    items: {format: int64, type: integer}
                                    type: array
                                  supplementalGroupsPolicy: {type: string}
                                  sysctls:
                                    items:
                                      properties:
                                        name: {type: string}
                                        value: {type: string}
                                      required: [name, value]
                                      type: object
                                    type: array
                                  windowsOptions:
                                    properties:
                                      gmsaCredentialSpec: {type: string}
                                      gmsaCredentialSpecName: {type: string}
                                      hostProcess: {type: boolean}
                                      runAsUserName: {type: string}
                                    type: object
                                type: object
                              serviceAccount: {type: string}
                              serviceAccountName: {type: string}
                              setHostnameAsFQDN: {type: boolean}
                              shareProcessNamespace: {type: boolean}
                              subdomain: {type: string}
                              terminationGracePeriodSeconds: {format: int64, type: integer}
                              tolerations:
                                items:
                                  properties:
                                    effect: {type: string}
                                    key: {type: string}
                                    operator: {type: string}
                                    tolerationSeconds: {format: int64, type: integer}
                                    value: {type: string}
                                  type: object
                                type: array
                              topologySpreadConstraints:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties: {type: string}
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      items: {type: string}
                                      type: array
                                    maxSkew: {format: int32, type: integer}
                                    minDomains: {format: int32, type: integer}
                                    nodeAffinityPolicy: {type: string}
                                    nodeTaintsPolicy: {type: string}
                                    topologyKey: {type: string}
                                    whenUnsatisfiable: {type: string}
                                  required: [maxSkew, topologyKey, whenUnsatisfiable]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [topologyKey, whenUnsatisfiable]
                                x-kubernetes-list-type: map
                              volumes:
                                items:
                                  properties:
                                    awsElasticBlockStore:
                                      properties:
                                        fsType: {type: string}
                                        partition: {format: int32, type: integer}
                                        readOnly: {type: boolean}
                                        volumeID: {type: string}
                                      required: [volumeID]
                                      type: object
                                    azureDisk:
                                      properties:
                                        cachingMode: {type: string}
                                        diskName: {type: string}
                                        diskURI: {type: string}
                                        fsType: {default: ext4, type: string}
                                        kind: {type: string}
                                        readOnly: {default: false, type: boolean}
                                      required: [diskName, diskURI]
                                      type: object
                                    azureFile:
                                      properties:
                                        readOnly: {type: boolean}
                                        secretName: {type: string}
                                        shareName: {type: string}
                                      required: [secretName, shareName]
                                      type: object
                                    cephfs:
                                      properties:
                                        monitors:
                                          items: {type: string}
                                          type: array
                                        path: {type: string}
                                        readOnly: {type: boolean}
                                        secretFile: {type: string}
                                        secretRef:
                                          properties:
                                            name: {default: '', type: string}
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        user: {type: string}
                                      required: [monitors]
                                      type: object
                                    cinder:
                                      properties:
                                        fsType: {type: string}
                                        readOnly: {type: boolean}
                                        secretRef:
                                          properties:
                                            name: {default: '', type: string}
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        volumeID: {type: string}
                                      required: [volumeID]
                                      type: object
                                    configMap:
                                      properties:
                                        defaultMode: {format: int32, type: integer}
                                        defaultUser: {format: int64, type: integer}
                                        items:
                                          items:
                                            properties:
                                              key: {type: string}
                                              mode: {format: int32, type: integer}
                                              path: {type: string}
                                              user: {format: int64, type: integer}
                                            required: [key, path]
                                            type: object
                                          type: array
                                        name: {default: '', type: string}
                                        optional: {type: boolean}
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    csi:
                                      properties:
                                        driver: {type: string}
                                        fsType: {type: string}
                                        nodePublishSecretRef:
                                          properties:
                                            name: {default: '', type: string}
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        readOnly: {type: boolean}
                                        volumeAttributes:
                                          additionalProperties: {type: string}
                                          type: object
                                      required: [driver]
                                      type: object
                                    downwardAPI:
                                      properties:
                                        defaultMode: {format: int32, type: integer}
                                        defaultUser: {format: int64, type: integer}
                                        items:
                                          items:
                                            properties:
                                              fieldRef:
                                                properties:
                                                  apiVersion: {type: string}
                                                  fieldPath: {type: string}
                                                required: [fieldPath]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              mode: {format: int32, type: integer}
                                              path: {type: string}
                                              resourceFieldRef:
                                                properties:
                                                  containerName: {type: string}
                                                  divisor:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                    x-kubernetes-int-or-string: true
                                                  resource: {type: string}
                                                required: [resource]
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              user: {format: int64, type: integer}
                                            required: [path]
                                            type: object
                                          type: array
                                      type: object
                                    emptyDir:
                                      properties:
                                        medium: {type: string}
                                        mode: {format: int32, type: integer}
                                        sizeLimit:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                          x-kubernetes-int-or-string: true
                                      type: object
                                    ephemeral:
                                      properties:
                                        volumeClaimTemplate:
                                          properties:
                                            metadata:
                                              properties:
                                                annotations:
                                                  additionalProperties: {type: string}
                                                  type: object
                                                finalizers:
                                                  items: {type: string}
                                                  type: array
                                                labels:
                                                  additionalProperties: {type: string}
                                                  type: object
                                                name: {type: string}
                                                namespace: {type: string}
                                              type: object
                                            spec:
                                              properties:
                                                accessModes:
                                                  items: {type: string}
                                                  type: array
                                                dataSource:
                                                  properties:
                                                    apiGroup: {type: string}
                                                    kind: {type: string}
                                                    name: {type: string}
                                                  required: [kind, name]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                dataSourceRef:
                                                  properties:
                                                    apiGroup: {type: string}
                                                    kind: {type: string}
                                                    name: {type: string}
                                                    namespace: {type: string}
                                                  required: [kind, name]
                                                  type: object
                                                resources:
                                                  properties:
                                                    limits:
                                                      additionalProperties:
                                                        anyOf:
                                                        - {type: integer}
                                                        - {type: string}
                                                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                        x-kubernetes-int-or-string: true
                                                      type: object
                                                    requests:
                                                      additionalProperties:
                                                        anyOf:
                                                        - {type: integer}
                                                        - {type: string}
                                                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                        x-kubernetes-int-or-string: true
                                                      type: object
                                                  type: object
                                                selector:
                                                  properties:
                                                    matchExpressions:
                                                      items:
                                                        properties:
                                                          key: {type: string}
                                                          operator: {type: string}
                                                          values:
                                                            items: {type: string}
                                                            type: array
                                                        required: [key, operator]
                                                        type: object
                                                      type: array
                                                    matchLabels:
                                                      additionalProperties: {type: string}
                                                      type: object
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                storageClassName: {type: string}
                                                volumeAttributesClassName: {type: string}
                                                volumeMode: {type: string}
                                                volumeName: {type: string}
                                              type: object
                                          required: [spec]
                                          type: object
                                      type: object
                                    fc:
                                      properties:
                                        fsType: {type: string}
                                        lun: {format: int32, type: integer}
                                        readOnly: {type: boolean}
                                        targetWWNs:
                                          items: {type: string}
                                          type: array
                                        wwids:
                                          items: {type: string}
                                          type: array
                                      type: object
                                    flexVolume:
                                      properties:
                                        driver: {type: string}
                                        fsType: {type: string}
                                        options:
                                          additionalProperties: {type: string}
                                          type: object
                                        readOnly: {type: boolean}
                                        secretRef:
                                          properties:
                                            name: {default: '', type: string}
                                          type: object
                                          x-kubernetes-map-type: atomic
                                      required: [driver]
                                      type: object
                                    flocker:
                                      properties:
                                        datasetName: {type: string}
                                        datasetUUID: {type: string}
                                      type: object
                                    gcePersistentDisk:
                                      properties:
                                        fsType: {type: string}
                                        partition: {format: int32, type: integer}
                                        pdName: {type: string}
                                        readOnly: {type: boolean}
                                      required: [pdName]
                                      type: object
                                    gitRepo:
                                      properties:
                                        directory: {type: string}
                                        repository: {type: string}
                                        revision: {type: string}
                                      required: [repository]
                                      type: object
                                    glusterfs:
                                      properties:
                                        endpoints: {type: string}
                                        path: {type: string}
                                        readOnly: {type: boolean}
                                      required: [endpoints, path]
                                      type: object
                                    hostPath:
                                      properties:
                                        path: {type: string}
                                        type: {type: string}
                                      required: [path]
                                      type: object
                                    image:
                                      properties:
                                        pullPolicy: {type: string}
                                        reference: {type: string}
                                      type: object
                                    iscsi:
                                      properties:
                                        chapAuthDiscovery: {type: boolean}
                                        chapAuthSession: {type: boolean}
                                        fsType: {type: string}
                                        initiatorName: {type: string}
                                        iqn: {type: string}
                                        iscsiInterface: {default: default, type: string}
                                        lun: {format: int32, type: integer}
                                        portals:
                                          items: {type: string}
                                          type: array
                                        readOnly: {type: boolean}
                                        secretRef:
                                          properties:
                                            name: {default: '', type: string}
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        targetPortal: {type: string}
                                      required: [targetPortal, iqn, lun]
                                      type: object
                                    name: {type: string}
                                    nfs:
                                      properties:
                                        path: {type: string}
                                        readOnly: {type: boolean}
                                        server: {type: string}
                                      required: [server, path]
                                      type: object
                                    persistentVolumeClaim:
                                      properties:
                                        claimName: {type: string}
                                        readOnly: {type: boolean}
                                      required: [claimName]
                                      type: object
                                    photonPersistentDisk:
                                      properties:
                                        fsType: {type: string}
                                        pdID: {type: string}
                                      required: [pdID]
                                      type: object
                                    portworxVolume:
                                      properties:
                                        fsType: {type: string}
                                        readOnly: {type: boolean}
                                        volumeID: {type: string}
                                      required: [volumeID]
                                      type: object
                                    projected:
                                      properties:
                                        defaultMode: {format: int32, type: integer}
                                        defaultUser: {format: int64, type: integer}
                                        sources:
                                          items:
                                            properties:
                                              clusterTrustBundle:
                                                properties:
                                                  labelSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key: {type: string}
                                                            operator: {type: string}
                                                            values:
                                                              items: {type: string}
                                                              type: array
                                                          required: [key, operator]
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties: {type: string}
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  name: {type: string}
                                                  optional: {type: boolean}
                                                  path: {type: string}
                                                  signerName: {type: string}
                                                  user: {format: int64, type: integer}
                                                required: [path]
                                                type: object
                                              configMap:
                                                properties:
                                                  items:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        mode: {format: int32, type: integer}
                                                        path: {type: string}
                                                        user: {format: int64, type: integer}
                                                      required: [key, path]
                                                      type: object
                                                    type: array
                                                  name: {default: '', type: string}
                                                  optional: {type: boolean}
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              downwardAPI:
                                                properties:
                                                  items:
                                                    items:
                                                      properties:
                                                        fieldRef:
                                                          properties:
                                                            apiVersion: {type: string}
                                                            fieldPath: {type: string}
                                                          required: [fieldPath]
                                                          type: object
                                                          x-kubernetes-map-type: atomic
                                                        mode: {format: int32, type: integer}
                                                        path: {type: string}
                                                        resourceFieldRef:
                                                          properties:
                                                            containerName: {type: string}
                                                            divisor:
                                                              anyOf:
                                                              - {type: integer}
                                                              - {type: string}
                                                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                              x-kubernetes-int-or-string: true
                                                            resource: {type: string}
                                                          required: [resource]
                                                          type: object
                                                          x-kubernetes-map-type: atomic
                                                        user: {format: int64, type: integer}
                                                      required: [path]
                                                      type: object
                                                    type: array
                                                type: object
                                              podCertificate:
                                                properties:
                                                  certificateChainPath: {type: string}
                                                  credentialBundlePath: {type: string}
                                                  keyPath: {type: string}
                                                  keyType: {type: string}
                                                  maxExpirationSeconds: {format: int32, type: integer}
                                                  signerName: {type: string}
                                                  user: {format: int64, type: integer}
                                                  userAnnotations:
                                                    additionalProperties: {type: string}
                                                    type: object
                                                required: [signerName, keyType]
                                                type: object
                                              secret:
                                                properties:
                                                  items:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        mode: {format: int32, type: integer}
                                                        path: {type: string}
                                                        user: {format: int64, type: integer}
                                                      required: [key, path]
                                                      type: object
                                                    type: array
                                                  name: {default: '', type: string}
                                                  optional: {type: boolean}
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              serviceAccountToken:
                                                properties:
                                                  audience: {type: string}
                                                  expirationSeconds: {format: int64, type: integer}
                                                  path: {type: string}
                                                  user: {format: int64, type: integer}
                                                required: [path]
                                                type: object
                                            type: object
                                          type: array
                                      type: object
                                    quobyte:
                                      properties:
                                        group: {type: string}
                                        readOnly: {type: boolean}
                                        registry: {type: string}
                                        tenant: {type: string}
                                        user: {type: string}
                                        volume: {type: string}
                                      required: [registry, volume]
                                      type: object
                                    rbd:
                                      properties:
                                        fsType: {type: string}
                                        image: {type: string}
                                        keyring: {default: /etc/ceph/keyring, type: string}
                                        monitors:
                                          items: {type: string}
                                          type: array
                                        pool: {default: rbd, type: string}
                                        readOnly: {type: boolean}
                                        secretRef:
                                          properties:
                                            name: {default: '', type: string}
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        user: {default: admin, type: string}
                                      required: [monitors, image]
                                      type: object
                                    scaleIO:
                                      properties:
                                        fsType: {default: xfs, type: string}
                                        gateway: {type: string}
                                        protectionDomain: {type: string}
                                        readOnly: {type: boolean}
                                        secretRef:
                                          properties:
                                            name: {default: '', type: string}
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        sslEnabled: {type: boolean}
                                        storageMode: {default: ThinProvisioned, type: string}
                                        storagePool: {type: string}
                                        system: {type: string}
                                        volumeName: {type: string}
                                      required: [gateway, system, secretRef]
                                      type: object
                                    secret:
                                      properties:
                                        defaultMode: {format: int32, type: integer}
                                        defaultUser: {format: int64, type: integer}
                                        items:
                                          items:
                                            properties:
                                              key: {type: string}
                                              mode: {format: int32, type: integer}
                                              path: {type: string}
                                              user: {format: int64, type: integer}
                                            required: [key, path]
                                            type: object
                                          type: array
                                        optional: {type: boolean}
                                        secretName: {type: string}
                                      type: object
                                    storageos:
                                      properties:
                                        fsType: {type: string}
                                        readOnly: {type: boolean}
                                        secretRef:
                                          properties:
                                            name: {default: '', type: string}
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        volumeName: {type: string}
                                        volumeNamespace: {type: string}
                                      type: object
                                    vsphereVolume:
                                      properties:
                                        fsType: {type: string}
                                        storagePolicyID: {type: string}
                                        storagePolicyName: {type: string}
                                        volumePath: {type: string}
                                      required: [volumePath]
                                      type: object
                                  required: [name]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                            required: [containers]
                            type: object
                        type: object
                    required: [template]
                    type: object
                  headServiceAnnotations:
                    additionalProperties: {type: string}
                    description: Annotations for the head Service.
                    type: object
                  headServiceCustomLabels:
                    additionalProperties: {type: string}
                    description: Labels for the head Service. They never override the operator's labels and are not added to the selector.
                    type: object
                  historyServerOptions:
                    description: Collection for Ray's history server.
                    properties:
                      collectorOptions:
                        description: The sidecar that ships logs and events.
                        properties:
                          env:
                            description: Its environment variables.
                            items:
                              properties:
                                name: {type: string}
                                value: {type: string}
                                valueFrom:
                                  properties:
                                    configMapKeyRef:
                                      properties:
                                        key: {type: string}
                                        name: {default: '', type: string}
                                        optional: {type: boolean}
                                      required: [key]
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    fieldRef:
                                      properties:
                                        apiVersion: {type: string}
                                        fieldPath: {type: string}
                                      required: [fieldPath]
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    fileKeyRef:
                                      properties:
                                        key: {type: string}
                                        optional: {default: false, type: boolean}
                                        path: {type: string}
                                        volumeName: {type: string}
                                      required: [volumeName, path, key]
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    resourceFieldRef:
                                      properties:
                                        containerName: {type: string}
                                        divisor:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                          x-kubernetes-int-or-string: true
                                        resource: {type: string}
                                      required: [resource]
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    secretKeyRef:
                                      properties:
                                        key: {type: string}
                                        name: {default: '', type: string}
                                        optional: {type: boolean}
                                      required: [key]
                                      type: object
                                      x-kubernetes-map-type: atomic
                                  type: object
                              required: [name]
                              type: object
                            type: array
                          image: {description: The collector's image. Defaults to the operator's --collector-image., type: string}
                          imagePullPolicy: {description: When to pull that image., type: string}
                          resources:
                            description: Its requests and limits.
                            properties:
                              claims:
                                items:
                                  properties:
                                    name: {type: string}
                                    request: {type: string}
                                  required: [name]
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys: [name]
                                x-kubernetes-list-type: map
                              limits:
                                additionalProperties:
                                  anyOf:
                                  - {type: integer}
                                  - {type: string}
                                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                  x-kubernetes-int-or-string: true
                                type: object
                              requests:
                                additionalProperties:
                                  anyOf:
                                  - {type: integer}
                                  - {type: string}
                                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                  x-kubernetes-int-or-string: true
                                type: object
                            type: object
                          securityContext:
                            description: Its security context.
                            properties:
                              allowPrivilegeEscalation: {type: boolean}
                              appArmorProfile:
                                properties:
                                  localhostProfile: {type: string}
                                  type: {type: string}
                                required: [type]
                                type: object
                              capabilities:
                                properties:
                                  add:
                                    items: {type: string}
                                    type: array
                                  drop:
                                    items: {type: string}
                                    type: array
                                type: object
                              privileged: {type: boolean}
                              procMount: {type: string}
                              readOnlyRootFilesystem: {type: boolean}
                              runAsGroup: {format: int64, type: integer}
                              runAsNonRoot: {type: boolean}
                              runAsUser: {format: int64, type: integer}
                              seLinuxOptions:
                                properties:
                                  level: {type: string}
                                  role: {type: string}
                                  type: {type: string}
                                  user: {type: string}
                                type: object
                              seccompProfile:
                                properties:
                                  localhostProfile: {type: string}
                                  type: {type: string}
                                required: [type]
                                type: object
                              windowsOptions:
                                properties:
                                  gmsaCredentialSpec: {type: string}
                                  gmsaCredentialSpecName: {type: string}
                                  hostProcess: {type: boolean}
                                  runAsUserName: {type: string}
                                type: object
                            type: object
                        type: object
                    type: object
                  idleSuspend: {description: 'Set by Ray when the cluster is idle, and acts like suspend. Set it to false to resume.', type: boolean}
                  idleTerminationOptions:
                    description: Lets Ray suspend or delete the cluster when it is idle. Needs autoscaler v2 and Ray 2.60.
                    properties:
                      policy:
                        default: Suspend
                        description: Whether it is then suspended or deleted.
                        enum: [Delete, Suspend]
                        type: string
                      timeoutSeconds: {description: How long the cluster may have no driver. Serve traffic does not count., format: int32, type: integer}
                    required: [timeoutSeconds]
                    type: object
                  managedBy:
                    description: The controller that manages this resource. With kueue.x-k8s.io/multikueue, this operator ignores it. The value cannot be changed.
                    type: string
                    x-kubernetes-validations:
                    - {message: managedBy cannot be changed; create a new resource, rule: self == oldSelf}
                    - {message: managedBy must be ray.io/kuberay-operator or kueue.x-k8s.io/multikueue, rule: 'self in [''ray.io/kuberay-operator'', ''kueue.x-k8s.io/multikueue'']'}
                  networkPolicy:
                    description: NetworkPolicies for the Pods.
                    properties:
                      head:
                        description: Exceptions for the head.
                        properties:
                          egressRules:
                            description: Additional outgoing traffic to allow.
                            items:
                              properties:
                                ports:
                                  items:
                                    properties:
                                      endPort: {format: int32, type: integer}
                                      port:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        x-kubernetes-int-or-string: true
                                      protocol: {type: string}
                                    type: object
                                  type: array
                                to:
                                  items:
                                    properties:
                                      ipBlock:
                                        properties:
                                          cidr: {type: string}
                                          except:
                                            items: {type: string}
                                            type: array
                                        required: [cidr]
                                        type: object
                                      namespaceSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      podSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                    type: object
                                  type: array
                              type: object
                            type: array
                          ingressRules:
                            description: Additional incoming traffic to allow.
                            items:
                              properties:
                                from:
                                  items:
                                    properties:
                                      ipBlock:
                                        properties:
                                          cidr: {type: string}
                                          except:
                                            items: {type: string}
                                            type: array
                                        required: [cidr]
                                        type: object
                                      namespaceSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      podSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                    type: object
                                  type: array
                                ports:
                                  items:
                                    properties:
                                      endPort: {format: int32, type: integer}
                                      port:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        x-kubernetes-int-or-string: true
                                      protocol: {type: string}
                                    type: object
                                  type: array
                              type: object
                            type: array
                        type: object
                      mode:
                        default: DenyAll
                        description: Which directions are closed to traffic from outside the Ray cluster.
                        enum: [DenyAll, DenyAllIngress, DenyAllEgress]
                        type: string
                      worker:
                        description: Exceptions for workers.
                        properties:
                          egressRules:
                            description: Additional outgoing traffic to allow.
                            items:
                              properties:
                                ports:
                                  items:
                                    properties:
                                      endPort: {format: int32, type: integer}
                                      port:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        x-kubernetes-int-or-string: true
                                      protocol: {type: string}
                                    type: object
                                  type: array
                                to:
                                  items:
                                    properties:
                                      ipBlock:
                                        properties:
                                          cidr: {type: string}
                                          except:
                                            items: {type: string}
                                            type: array
                                        required: [cidr]
                                        type: object
                                      namespaceSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      podSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                    type: object
                                  type: array
                              type: object
                            type: array
                          ingressRules:
                            description: Additional incoming traffic to allow.
                            items:
                              properties:
                                from:
                                  items:
                                    properties:
                                      ipBlock:
                                        properties:
                                          cidr: {type: string}
                                          except:
                                            items: {type: string}
                                            type: array
                                        required: [cidr]
                                        type: object
                                      namespaceSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      podSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                    type: object
                                  type: array
                                ports:
                                  items:
                                    properties:
                                      endPort: {format: int32, type: integer}
                                      port:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        x-kubernetes-int-or-string: true
                                      protocol: {type: string}
                                    type: object
                                  type: array
                              type: object
                            type: array
                        type: object
                      workerGroups:
                        description: Exceptions for single worker groups.
                        items:
                          properties:
                            egressRules:
                              description: Additional outgoing traffic to allow.
                              items:
                                properties:
                                  ports:
                                    items:
                                      properties:
                                        endPort: {format: int32, type: integer}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                        protocol: {type: string}
                                      type: object
                                    type: array
                                  to:
                                    items:
                                      properties:
                                        ipBlock:
                                          properties:
                                            cidr: {type: string}
                                            except:
                                              items: {type: string}
                                              type: array
                                          required: [cidr]
                                          type: object
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        podSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                      type: object
                                    type: array
                                type: object
                              type: array
                            groupName: {description: The worker group that these rules are for., type: string}
                            ingressRules:
                              description: Additional incoming traffic to allow.
                              items:
                                properties:
                                  from:
                                    items:
                                      properties:
                                        ipBlock:
                                          properties:
                                            cidr: {type: string}
                                            except:
                                              items: {type: string}
                                              type: array
                                          required: [cidr]
                                          type: object
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        podSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                      type: object
                                    type: array
                                  ports:
                                    items:
                                      properties:
                                        endPort: {format: int32, type: integer}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                        protocol: {type: string}
                                      type: object
                                    type: array
                                type: object
                              type: array
                          required: [groupName]
                          type: object
                        type: array
                        x-kubernetes-list-map-keys: [groupName]
                        x-kubernetes-list-type: map
                    type: object
                  rayVersion: {description: 'The version of Ray in the images. It selects probes and features, not the image.', type: string}
                  suspend: {description: Deletes all Pods while true. Services are kept., type: boolean}
                  tlsOptions:
                    description: Mutual TLS between nodes, with cert-manager.
                    properties:
                      enabled: {description: Enables mutual TLS between Ray nodes., type: boolean}
                    type: object
                  upgradeStrategy:
                    description: What an edit does to running Pods. Cannot be set inside a RayService.
                    properties:
                      type:
                        description: Recreate restarts every Pod after an edit that changes them. With None or unset, only new Pods get the edit.
                        enum: [Recreate, None]
                        type: string
                    type: object
                  workerGroupSpecs:
                    description: Groups of identical worker Pods.
                    items:
                      properties:
                        groupName: {description: 'The group''s name, unique in the cluster. It is part of each Pod''s name.', type: string}
                        idleTimeoutSeconds: {description: Overrides autoscalerOptions.idleTimeoutSeconds for this group. Needs autoscaler v2., format: int32, type: integer}
                        labelRefs:
                          description: Ray labels from the node's labels. Not supported.
                          items:
                            properties:
                              name: {description: The Ray label's name., maxLength: 317, type: string}
                              valueFrom:
                                description: Where its value comes from.
                                properties:
                                  nodeRef:
                                    description: A label of the Pod's Kubernetes node.
                                    properties:
                                      fieldPath: {description: 'The label, as metadata.labels[''KEY''].', minLength: 1, type: string}
                                    required: [fieldPath]
                                    type: object
                                required: [nodeRef]
                                type: object
                            required: [valueFrom]
                            type: object
                          type: array
                        labels:
                          additionalProperties: {type: string}
                          description: Ray node labels for scheduling. The Pods get them as labels too.
                          type: object
                        maxReplicas: {default: 2147483647, description: The maximum number of replicas., format: int32, type: integer}
                        minReplicas: {default: 0, description: The minimum number of replicas., format: int32, type: integer}
                        numOfHosts: {default: 1, description: Pods per replica. The Pods of a replica are created and deleted together., format: int32, type: integer}
                        priority: {default: 0, description: The autoscaler prefers groups with a higher value. Needs autoscaler v2 and Ray 2.56., format: int32, type: integer}
                        rayStartParams:
                          additionalProperties: {type: string}
                          description: Options for `ray start`, without their dashes. "true" gives a bare flag and "false" leaves it out. The shell expands values.
                          type: object
                        replicas: {default: 0, description: 'How many replicas to run, within minReplicas and maxReplicas. Ray''s autoscaler sets it.', format: int32, type: integer}
                        resources:
                          additionalProperties: {type: string}
                          description: 'Ray''s logical resources per node, as quantities: CPU, GPU, memory or custom names. Replaces the start parameters num-cpus, num-gpus, memory and resources.'
                          type: object
                        scaleStrategy:
                          description: Which Pods to delete when the group scales down.
                          properties:
                            scaleGate:
                              description: Set by another controller while the group cannot grow. The operator does not act on it.
                              items:
                                properties:
                                  type: {description: Names the gate., type: string}
                                required: [type]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [type]
                              x-kubernetes-list-type: map
                            workersToDelete:
                              description: Pods of this group to delete. They are replaced unless replicas is lowered too.
                              items: {type: string}
                              type: array
                          type: object
                        suspend: {description: Deletes the group's Pods while true. Cannot be used with autoscaling., type: boolean}
                        template:
                          description: The Pod to run. Ray starts in its first container, whatever its name.
                          properties:
                            metadata:
                              properties:
                                annotations:
                                  additionalProperties: {type: string}
                                  type: object
                                finalizers:
                                  items: {type: string}
                                  type: array
                                labels:
                                  additionalProperties: {type: string}
                                  type: object
                                name: {type: string}
                                namespace: {type: string}
                              type: object
                            spec:
                              properties:
                                activeDeadlineSeconds: {format: int64, type: integer}
                                affinity:
                                  properties:
                                    nodeAffinity:
                                      properties:
                                        preferredDuringSchedulingIgnoredDuringExecution:
                                          items:
                                            properties:
                                              preference:
                                                properties:
                                                  matchExpressions:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        operator: {type: string}
                                                        values:
                                                          items: {type: string}
                                                          type: array
                                                      required: [key, operator]
                                                      type: object
                                                    type: array
                                                  matchFields:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        operator: {type: string}
                                                        values:
                                                          items: {type: string}
                                                          type: array
                                                      required: [key, operator]
                                                      type: object
                                                    type: array
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              weight: {format: int32, type: integer}
                                            required: [weight, preference]
                                            type: object
                                          type: array
                                        requiredDuringSchedulingIgnoredDuringExecution:
                                          properties:
                                            nodeSelectorTerms:
                                              items:
                                                properties:
                                                  matchExpressions:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        operator: {type: string}
                                                        values:
                                                          items: {type: string}
                                                          type: array
                                                      required: [key, operator]
                                                      type: object
                                                    type: array
                                                  matchFields:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        operator: {type: string}
                                                        values:
                                                          items: {type: string}
                                                          type: array
                                                      required: [key, operator]
                                                      type: object
                                                    type: array
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              type: array
                                          required: [nodeSelectorTerms]
                                          type: object
                                          x-kubernetes-map-type: atomic
                                      type: object
                                    podAffinity:
                                      properties:
                                        preferredDuringSchedulingIgnoredDuringExecution:
                                          items:
                                            properties:
                                              podAffinityTerm:
                                                properties:
                                                  labelSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key: {type: string}
                                                            operator: {type: string}
                                                            values:
                                                              items: {type: string}
                                                              type: array
                                                          required: [key, operator]
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties: {type: string}
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  matchLabelKeys:
                                                    items: {type: string}
                                                    type: array
                                                  mismatchLabelKeys:
                                                    items: {type: string}
                                                    type: array
                                                  namespaceSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key: {type: string}
                                                            operator: {type: string}
                                                            values:
                                                              items: {type: string}
                                                              type: array
                                                          required: [key, operator]
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties: {type: string}
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  namespaces:
                                                    items: {type: string}
                                                    type: array
                                                  topologyKey: {type: string}
                                                required: [topologyKey]
                                                type: object
                                              weight: {format: int32, type: integer}
                                            required: [weight, podAffinityTerm]
                                            type: object
                                          type: array
                                        requiredDuringSchedulingIgnoredDuringExecution:
                                          items:
                                            properties:
                                              labelSelector:
                                                properties:
                                                  matchExpressions:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        operator: {type: string}
                                                        values:
                                                          items: {type: string}
                                                          type: array
                                                      required: [key, operator]
                                                      type: object
                                                    type: array
                                                  matchLabels:
                                                    additionalProperties: {type: string}
                                                    type: object
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              matchLabelKeys:
                                                items: {type: string}
                                                type: array
                                              mismatchLabelKeys:
                                                items: {type: string}
                                                type: array
                                              namespaceSelector:
                                                properties:
                                                  matchExpressions:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        operator: {type: string}
                                                        values:
                                                          items: {type: string}
                                                          type: array
                                                      required: [key, operator]
                                                      type: object
                                                    type: array
                                                  matchLabels:
                                                    additionalProperties: {type: string}
                                                    type: object
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              namespaces:
                                                items: {type: string}
                                                type: array
                                              topologyKey: {type: string}
                                            required: [topologyKey]
                                            type: object
                                          type: array
                                      type: object
                                    podAntiAffinity:
                                      properties:
                                        preferredDuringSchedulingIgnoredDuringExecution:
                                          items:
                                            properties:
                                              podAffinityTerm:
                                                properties:
                                                  labelSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key: {type: string}
                                                            operator: {type: string}
                                                            values:
                                                              items: {type: string}
                                                              type: array
                                                          required: [key, operator]
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties: {type: string}
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  matchLabelKeys:
                                                    items: {type: string}
                                                    type: array
                                                  mismatchLabelKeys:
                                                    items: {type: string}
                                                    type: array
                                                  namespaceSelector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key: {type: string}
                                                            operator: {type: string}
                                                            values:
                                                              items: {type: string}
                                                              type: array
                                                          required: [key, operator]
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties: {type: string}
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  namespaces:
                                                    items: {type: string}
                                                    type: array
                                                  topologyKey: {type: string}
                                                required: [topologyKey]
                                                type: object
                                              weight: {format: int32, type: integer}
                                            required: [weight, podAffinityTerm]
                                            type: object
                                          type: array
                                        requiredDuringSchedulingIgnoredDuringExecution:
                                          items:
                                            properties:
                                              labelSelector:
                                                properties:
                                                  matchExpressions:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        operator: {type: string}
                                                        values:
                                                          items: {type: string}
                                                          type: array
                                                      required: [key, operator]
                                                      type: object
                                                    type: array
                                                  matchLabels:
                                                    additionalProperties: {type: string}
                                                    type: object
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              matchLabelKeys:
                                                items: {type: string}
                                                type: array
                                              mismatchLabelKeys:
                                                items: {type: string}
                                                type: array
                                              namespaceSelector:
                                                properties:
                                                  matchExpressions:
                                                    items:
                                                      properties:
                                                        key: {type: string}
                                                        operator: {type: string}
                                                        values:
                                                          items: {type: string}
                                                          type: array
                                                      required: [key, operator]
                                                      type: object
                                                    type: array
                                                  matchLabels:
                                                    additionalProperties: {type: string}
                                                    type: object
                                                type: object
                                                x-kubernetes-map-type: atomic
                                              namespaces:
                                                items: {type: string}
                                                type: array
                                              topologyKey: {type: string}
                                            required: [topologyKey]
                                            type: object
                                          type: array
                                      type: object
                                  type: object
                                automountServiceAccountToken: {type: boolean}
                                containers:
                                  items:
                                    properties:
                                      args:
                                        items: {type: string}
                                        type: array
                                      command:
                                        items: {type: string}
                                        type: array
                                      env:
                                        items:
                                          properties:
                                            name: {type: string}
                                            value: {type: string}
                                            valueFrom:
                                              properties:
                                                configMapKeyRef:
                                                  properties:
                                                    key: {type: string}
                                                    name: {default: '', type: string}
                                                    optional: {type: boolean}
                                                  required: [key]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                fieldRef:
                                                  properties:
                                                    apiVersion: {type: string}
                                                    fieldPath: {type: string}
                                                  required: [fieldPath]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                fileKeyRef:
                                                  properties:
                                                    key: {type: string}
                                                    optional: {default: false, type: boolean}
                                                    path: {type: string}
                                                    volumeName: {type: string}
                                                  required: [volumeName, path, key]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                resourceFieldRef:
                                                  properties:
                                                    containerName: {type: string}
                                                    divisor:
                                                      anyOf:
                                                      - {type: integer}
                                                      - {type: string}
                                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                      x-kubernetes-int-or-string: true
                                                    resource: {type: string}
                                                  required: [resource]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                secretKeyRef:
                                                  properties:
                                                    key: {type: string}
                                                    name: {default: '', type: string}
                                                    optional: {type: boolean}
                                                  required: [key]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                              type: object
                                          required: [name]
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys: [name]
                                        x-kubernetes-list-type: map
                                      envFrom:
                                        items:
                                          properties:
                                            configMapRef:
                                              properties:
                                                name: {default: '', type: string}
                                                optional: {type: boolean}
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            prefix: {type: string}
                                            secretRef:
                                              properties:
                                                name: {default: '', type: string}
                                                optional: {type: boolean}
                                              type: object
                                              x-kubernetes-map-type: atomic
                                          type: object
                                        type: array
                                      image: {type: string}
                                      imagePullPolicy: {type: string}
                                      lifecycle:
                                        properties:
                                          postStart:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items: {type: string}
                                                    type: array
                                                type: object
                                              httpGet:
                                                properties:
                                                  host: {type: string}
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name: {type: string}
                                                        value: {type: string}
                                                      required: [name, value]
                                                      type: object
                                                    type: array
                                                  path: {type: string}
                                                  port:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    x-kubernetes-int-or-string: true
                                                  protocol: {type: string}
                                                  scheme: {type: string}
                                                required: [port]
                                                type: object
                                              sleep:
                                                properties:
                                                  seconds: {format: int64, type: integer}
                                                required: [seconds]
                                                type: object
                                              tcpSocket:
                                                properties:
                                                  host: {type: string}
                                                  port:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    x-kubernetes-int-or-string: true
                                                required: [port]
                                                type: object
                                            type: object
                                          preStop:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items: {type: string}
                                                    type: array
                                                type: object
                                              httpGet:
                                                properties:
                                                  host: {type: string}
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name: {type: string}
                                                        value: {type: string}
                                                      required: [name, value]
                                                      type: object
                                                    type: array
                                                  path: {type: string}
                                                  port:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    x-kubernetes-int-or-string: true
                                                  protocol: {type: string}
                                                  scheme: {type: string}
                                                required: [port]
                                                type: object
                                              sleep:
                                                properties:
                                                  seconds: {format: int64, type: integer}
                                                required: [seconds]
                                                type: object
                                              tcpSocket:
                                                properties:
                                                  host: {type: string}
                                                  port:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    x-kubernetes-int-or-string: true
                                                required: [port]
                                                type: object
                                            type: object
                                          stopSignal: {type: string}
                                        type: object
                                      livenessProbe:
                                        properties:
                                          exec:
                                            properties:
                                              command:
                                                items: {type: string}
                                                type: array
                                            type: object
                                          failureThreshold: {format: int32, type: integer}
                                          grpc:
                                            properties:
                                              mode: {type: string}
                                              port: {format: int32, type: integer}
                                              service: {default: '', type: string}
                                            required: [port]
                                            type: object
                                          httpGet:
                                            properties:
                                              host: {type: string}
                                              httpHeaders:
                                                items:
                                                  properties:
                                                    name: {type: string}
                                                    value: {type: string}
                                                  required: [name, value]
                                                  type: object
                                                type: array
                                              path: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                              protocol: {type: string}
                                              scheme: {type: string}
                                            required: [port]
                                            type: object
                                          initialDelaySeconds: {format: int32, type: integer}
                                          periodSeconds: {format: int32, type: integer}
                                          successThreshold: {format: int32, type: integer}
                                          tcpSocket:
                                            properties:
                                              host: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                            required: [port]
                                            type: object
                                          terminationGracePeriodSeconds: {format: int64, type: integer}
                                          timeoutSeconds: {format: int32, type: integer}
                                        type: object
                                      name: {type: string}
                                      ports:
                                        items:
                                          properties:
                                            containerPort: {format: int32, type: integer}
                                            hostIP: {type: string}
                                            hostPort: {format: int32, type: integer}
                                            name: {type: string}
                                            protocol: {default: TCP, type: string}
                                          required: [containerPort]
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys: [containerPort, protocol]
                                        x-kubernetes-list-type: map
                                      readinessProbe:
                                        properties:
                                          exec:
                                            properties:
                                              command:
                                                items: {type: string}
                                                type: array
                                            type: object
                                          failureThreshold: {format: int32, type: integer}
                                          grpc:
                                            properties:
                                              mode: {type: string}
                                              port: {format: int32, type: integer}
                                              service: {default: '', type: string}
                                            required: [port]
                                            type: object
                                          httpGet:
                                            properties:
                                              host: {type: string}
                                              httpHeaders:
                                                items:
                                                  properties:
                                                    name: {type: string}
                                                    value: {type: string}
                                                  required: [name, value]
                                                  type: object
                                                type: array
                                              path: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                              protocol: {type: string}
                                              scheme: {type: string}
                                            required: [port]
                                            type: object
                                          initialDelaySeconds: {format: int32, type: integer}
                                          periodSeconds: {format: int32, type: integer}
                                          successThreshold: {format: int32, type: integer}
                                          tcpSocket:
                                            properties:
                                              host: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                            required: [port]
                                            type: object
                                          terminationGracePeriodSeconds: {format: int64, type: integer}
                                          timeoutSeconds: {format: int32, type: integer}
                                        type: object
                                      resizePolicy:
                                        items:
                                          properties:
                                            resourceName: {type: string}
                                            restartPolicy: {type: string}
                                          required: [resourceName, restartPolicy]
                                          type: object
                                        type: array
                                      resources:
                                        properties:
                                          claims:
                                            items:
                                              properties:
                                                name: {type: string}
                                                request: {type: string}
                                              required: [name]
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys: [name]
                                            x-kubernetes-list-type: map
                                          limits:
                                            additionalProperties:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                              x-kubernetes-int-or-string: true
                                            type: object
                                          requests:
                                            additionalProperties:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                              x-kubernetes-int-or-string: true
                                            type: object
                                        type: object
                                      restartPolicy: {type: string}
                                      restartPolicyRules:
                                        items:
                                          properties:
                                            action: {type: string}
                                            exitCodes:
                                              properties:
                                                operator: {type: string}
                                                values:
                                                  items: {format: int32, type: integer}
                                                  type: array
                                                  x-kubernetes-list-type: set
                                              required: [operator]
                                              type: object
                                          required: [action]
                                          type: object
                                        type: array
                                      securityContext:
                                        properties:
                                          allowPrivilegeEscalation: {type: boolean}
                                          appArmorProfile:
                                            properties:
                                              localhostProfile: {type: string}
                                              type: {type: string}
                                            required: [type]
                                            type: object
                                          capabilities:
                                            properties:
                                              add:
                                                items: {type: string}
                                                type: array
                                              drop:
                                                items: {type: string}
                                                type: array
                                            type: object
                                          privileged: {type: boolean}
                                          procMount: {type: string}
                                          readOnlyRootFilesystem: {type: boolean}
                                          runAsGroup: {format: int64, type: integer}
                                          runAsNonRoot: {type: boolean}
                                          runAsUser: {format: int64, type: integer}
                                          seLinuxOptions:
                                            properties:
                                              level: {type: string}
                                              role: {type: string}
                                              type: {type: string}
                                              user: {type: string}
                                            type: object
                                          seccompProfile:
                                            properties:
                                              localhostProfile: {type: string}
                                              type: {type: string}
                                            required: [type]
                                            type: object
                                          windowsOptions:
                                            properties:
                                              gmsaCredentialSpec: {type: string}
                                              gmsaCredentialSpecName: {type: string}
                                              hostProcess: {type: boolean}
                                              runAsUserName: {type: string}
                                            type: object
                                        type: object
                                      startupProbe:
                                        properties:
                                          exec:
                                            properties:
                                              command:
                                                items: {type: string}
                                                type: array
                                            type: object
                                          failureThreshold: {format: int32, type: integer}
                                          grpc:
                                            properties:
                                              mode: {type: string}
                                              port: {format: int32, type: integer}
                                              service: {default: '', type: string}
                                            required: [port]
                                            type: object
                                          httpGet:
                                            properties:
                                              host: {type: string}
                                              httpHeaders:
                                                items:
                                                  properties:
                                                    name: {type: string}
                                                    value: {type: string}
                                                  required: [name, value]
                                                  type: object
                                                type: array
                                              path: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                              protocol: {type: string}
                                              scheme: {type: string}
                                            required: [port]
                                            type: object
                                          initialDelaySeconds: {format: int32, type: integer}
                                          periodSeconds: {format: int32, type: integer}
                                          successThreshold: {format: int32, type: integer}
                                          tcpSocket:
                                            properties:
                                              host: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                            required: [port]
                                            type: object
                                          terminationGracePeriodSeconds: {format: int64, type: integer}
                                          timeoutSeconds: {format: int32, type: integer}
                                        type: object
                                      stdin: {type: boolean}
                                      stdinOnce: {type: boolean}
                                      terminationMessagePath: {type: string}
                                      terminationMessagePolicy: {type: string}
                                      tty: {type: boolean}
                                      volumeDevices:
                                        items:
                                          properties:
                                            devicePath: {type: string}
                                            name: {type: string}
                                          required: [name, devicePath]
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys: [devicePath]
                                        x-kubernetes-list-type: map
                                      volumeMounts:
                                        items:
                                          properties:
                                            bindMountOptions:
                                              items: {type: string}
                                              type: array
                                              x-kubernetes-list-type: set
                                            mountPath: {type: string}
                                            mountPropagation: {type: string}
                                            name: {type: string}
                                            readOnly: {type: boolean}
                                            recursiveReadOnly: {type: string}
                                            subPath: {type: string}
                                            subPathExpr: {type: string}
                                          required: [name, mountPath]
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys: [mountPath]
                                        x-kubernetes-list-type: map
                                      workingDir: {type: string}
                                    required: [name]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                dnsConfig:
                                  properties:
                                    nameservers:
                                      items: {type: string}
                                      type: array
                                    options:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                        type: object
                                      type: array
                                    searches:
                                      items: {type: string}
                                      type: array
                                  type: object
                                dnsPolicy: {type: string}
                                enableServiceLinks: {type: boolean}
                                ephemeralContainers:
                                  items:
                                    properties:
                                      name: {type: string}
                                    required: [name]
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                evictionResponders:
                                  items:
                                    properties:
                                      name: {type: string}
                                      priority: {format: int32, type: integer}
                                    required: [name, priority]
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                hostAliases:
                                  items:
                                    properties:
                                      hostnames:
                                        items: {type: string}
                                        type: array
                                      ip: {type: string}
                                    required: [ip]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [ip]
                                  x-kubernetes-list-type: map
                                hostIPC: {type: boolean}
                                hostNetwork: {type: boolean}
                                hostPID: {type: boolean}
                                hostUsers: {type: boolean}
                                hostname: {type: string}
                                hostnameOverride: {type: string}
                                imagePullSecrets:
                                  items:
                                    properties:
                                      name: {default: '', type: string}
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                initContainers:
                                  items:
                                    properties:
                                      args:
                                        items: {type: string}
                                        type: array
                                      command:
                                        items: {type: string}
                                        type: array
                                      env:
                                        items:
                                          properties:
                                            name: {type: string}
                                            value: {type: string}
                                            valueFrom:
                                              properties:
                                                configMapKeyRef:
                                                  properties:
                                                    key: {type: string}
                                                    name: {default: '', type: string}
                                                    optional: {type: boolean}
                                                  required: [key]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                fieldRef:
                                                  properties:
                                                    apiVersion: {type: string}
                                                    fieldPath: {type: string}
                                                  required: [fieldPath]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                fileKeyRef:
                                                  properties:
                                                    key: {type: string}
                                                    optional: {default: false, type: boolean}
                                                    path: {type: string}
                                                    volumeName: {type: string}
                                                  required: [volumeName, path, key]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                resourceFieldRef:
                                                  properties:
                                                    containerName: {type: string}
                                                    divisor:
                                                      anyOf:
                                                      - {type: integer}
                                                      - {type: string}
                                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                      x-kubernetes-int-or-string: true
                                                    resource: {type: string}
                                                  required: [resource]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                secretKeyRef:
                                                  properties:
                                                    key: {type: string}
                                                    name: {default: '', type: string}
                                                    optional: {type: boolean}
                                                  required: [key]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                              type: object
                                          required: [name]
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys: [name]
                                        x-kubernetes-list-type: map
                                      envFrom:
                                        items:
                                          properties:
                                            configMapRef:
                                              properties:
                                                name: {default: '', type: string}
                                                optional: {type: boolean}
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            prefix: {type: string}
                                            secretRef:
                                              properties:
                                                name: {default: '', type: string}
                                                optional: {type: boolean}
                                              type: object
                                              x-kubernetes-map-type: atomic
                                          type: object
                                        type: array
                                      image: {type: string}
                                      imagePullPolicy: {type: string}
                                      lifecycle:
                                        properties:
                                          postStart:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items: {type: string}
                                                    type: array
                                                type: object
                                              httpGet:
                                                properties:
                                                  host: {type: string}
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name: {type: string}
                                                        value: {type: string}
                                                      required: [name, value]
                                                      type: object
                                                    type: array
                                                  path: {type: string}
                                                  port:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    x-kubernetes-int-or-string: true
                                                  protocol: {type: string}
                                                  scheme: {type: string}
                                                required: [port]
                                                type: object
                                              sleep:
                                                properties:
                                                  seconds: {format: int64, type: integer}
                                                required: [seconds]
                                                type: object
                                              tcpSocket:
                                                properties:
                                                  host: {type: string}
                                                  port:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    x-kubernetes-int-or-string: true
                                                required: [port]
                                                type: object
                                            type: object
                                          preStop:
                                            properties:
                                              exec:
                                                properties:
                                                  command:
                                                    items: {type: string}
                                                    type: array
                                                type: object
                                              httpGet:
                                                properties:
                                                  host: {type: string}
                                                  httpHeaders:
                                                    items:
                                                      properties:
                                                        name: {type: string}
                                                        value: {type: string}
                                                      required: [name, value]
                                                      type: object
                                                    type: array
                                                  path: {type: string}
                                                  port:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    x-kubernetes-int-or-string: true
                                                  protocol: {type: string}
                                                  scheme: {type: string}
                                                required: [port]
                                                type: object
                                              sleep:
                                                properties:
                                                  seconds: {format: int64, type: integer}
                                                required: [seconds]
                                                type: object
                                              tcpSocket:
                                                properties:
                                                  host: {type: string}
                                                  port:
                                                    anyOf:
                                                    - {type: integer}
                                                    - {type: string}
                                                    x-kubernetes-int-or-string: true
                                                required: [port]
                                                type: object
                                            type: object
                                          stopSignal: {type: string}
                                        type: object
                                      livenessProbe:
                                        properties:
                                          exec:
                                            properties:
                                              command:
                                                items: {type: string}
                                                type: array
                                            type: object
                                          failureThreshold: {format: int32, type: integer}
                                          grpc:
                                            properties:
                                              mode: {type: string}
                                              port: {format: int32, type: integer}
                                              service: {default: '', type: string}
                                            required: [port]
                                            type: object
                                          httpGet:
                                            properties:
                                              host: {type: string}
                                              httpHeaders:
                                                items:
                                                  properties:
                                                    name: {type: string}
                                                    value: {type: string}
                                                  required: [name, value]
                                                  type: object
                                                type: array
                                              path: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                              protocol: {type: string}
                                              scheme: {type: string}
                                            required: [port]
                                            type: object
                                          initialDelaySeconds: {format: int32, type: integer}
                                          periodSeconds: {format: int32, type: integer}
                                          successThreshold: {format: int32, type: integer}
                                          tcpSocket:
                                            properties:
                                              host: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                            required: [port]
                                            type: object
                                          terminationGracePeriodSeconds: {format: int64, type: integer}
                                          timeoutSeconds: {format: int32, type: integer}
                                        type: object
                                      name: {type: string}
                                      ports:
                                        items:
                                          properties:
                                            containerPort: {format: int32, type: integer}
                                            hostIP: {type: string}
                                            hostPort: {format: int32, type: integer}
                                            name: {type: string}
                                            protocol: {default: TCP, type: string}
                                          required: [containerPort]
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys: [containerPort, protocol]
                                        x-kubernetes-list-type: map
                                      readinessProbe:
                                        properties:
                                          exec:
                                            properties:
                                              command:
                                                items: {type: string}
                                                type: array
                                            type: object
                                          failureThreshold: {format: int32, type: integer}
                                          grpc:
                                            properties:
                                              mode: {type: string}
                                              port: {format: int32, type: integer}
                                              service: {default: '', type: string}
                                            required: [port]
                                            type: object
                                          httpGet:
                                            properties:
                                              host: {type: string}
                                              httpHeaders:
                                                items:
                                                  properties:
                                                    name: {type: string}
                                                    value: {type: string}
                                                  required: [name, value]
                                                  type: object
                                                type: array
                                              path: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                              protocol: {type: string}
                                              scheme: {type: string}
                                            required: [port]
                                            type: object
                                          initialDelaySeconds: {format: int32, type: integer}
                                          periodSeconds: {format: int32, type: integer}
                                          successThreshold: {format: int32, type: integer}
                                          tcpSocket:
                                            properties:
                                              host: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                            required: [port]
                                            type: object
                                          terminationGracePeriodSeconds: {format: int64, type: integer}
                                          timeoutSeconds: {format: int32, type: integer}
                                        type: object
                                      resizePolicy:
                                        items:
                                          properties:
                                            resourceName: {type: string}
                                            restartPolicy: {type: string}
                                          required: [resourceName, restartPolicy]
                                          type: object
                                        type: array
                                      resources:
                                        properties:
                                          claims:
                                            items:
                                              properties:
                                                name: {type: string}
                                                request: {type: string}
                                              required: [name]
                                              type: object
                                            type: array
                                            x-kubernetes-list-map-keys: [name]
                                            x-kubernetes-list-type: map
                                          limits:
                                            additionalProperties:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                              x-kubernetes-int-or-string: true
                                            type: object
                                          requests:
                                            additionalProperties:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                              x-kubernetes-int-or-string: true
                                            type: object
                                        type: object
                                      restartPolicy: {type: string}
                                      restartPolicyRules:
                                        items:
                                          properties:
                                            action: {type: string}
                                            exitCodes:
                                              properties:
                                                operator: {type: string}
                                                values:
                                                  items: {format: int32, type: integer}
                                                  type: array
                                                  x-kubernetes-list-type: set
                                              required: [operator]
                                              type: object
                                          required: [action]
                                          type: object
                                        type: array
                                      securityContext:
                                        properties:
                                          allowPrivilegeEscalation: {type: boolean}
                                          appArmorProfile:
                                            properties:
                                              localhostProfile: {type: string}
                                              type: {type: string}
                                            required: [type]
                                            type: object
                                          capabilities:
                                            properties:
                                              add:
                                                items: {type: string}
                                                type: array
                                              drop:
                                                items: {type: string}
                                                type: array
                                            type: object
                                          privileged: {type: boolean}
                                          procMount: {type: string}
                                          readOnlyRootFilesystem: {type: boolean}
                                          runAsGroup: {format: int64, type: integer}
                                          runAsNonRoot: {type: boolean}
                                          runAsUser: {format: int64, type: integer}
                                          seLinuxOptions:
                                            properties:
                                              level: {type: string}
                                              role: {type: string}
                                              type: {type: string}
                                              user: {type: string}
                                            type: object
                                          seccompProfile:
                                            properties:
                                              localhostProfile: {type: string}
                                              type: {type: string}
                                            required: [type]
                                            type: object
                                          windowsOptions:
                                            properties:
                                              gmsaCredentialSpec: {type: string}
                                              gmsaCredentialSpecName: {type: string}
                                              hostProcess: {type: boolean}
                                              runAsUserName: {type: string}
                                            type: object
                                        type: object
                                      startupProbe:
                                        properties:
                                          exec:
                                            properties:
                                              command:
                                                items: {type: string}
                                                type: array
                                            type: object
                                          failureThreshold: {format: int32, type: integer}
                                          grpc:
                                            properties:
                                              mode: {type: string}
                                              port: {format: int32, type: integer}
                                              service: {default: '', type: string}
                                            required: [port]
                                            type: object
                                          httpGet:
                                            properties:
                                              host: {type: string}
                                              httpHeaders:
                                                items:
                                                  properties:
                                                    name: {type: string}
                                                    value: {type: string}
                                                  required: [name, value]
                                                  type: object
                                                type: array
                                              path: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                              protocol: {type: string}
                                              scheme: {type: string}
                                            required: [port]
                                            type: object
                                          initialDelaySeconds: {format: int32, type: integer}
                                          periodSeconds: {format: int32, type: integer}
                                          successThreshold: {format: int32, type: integer}
                                          tcpSocket:
                                            properties:
                                              host: {type: string}
                                              port:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                x-kubernetes-int-or-string: true
                                            required: [port]
                                            type: object
                                          terminationGracePeriodSeconds: {format: int64, type: integer}
                                          timeoutSeconds: {format: int32, type: integer}
                                        type: object
                                      stdin: {type: boolean}
                                      stdinOnce: {type: boolean}
                                      terminationMessagePath: {type: string}
                                      terminationMessagePolicy: {type: string}
                                      tty: {type: boolean}
                                      volumeDevices:
                                        items:
                                          properties:
                                            devicePath: {type: string}
                                            name: {type: string}
                                          required: [name, devicePath]
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys: [devicePath]
                                        x-kubernetes-list-type: map
                                      volumeMounts:
                                        items:
                                          properties:
                                            bindMountOptions:
                                              items: {type: string}
                                              type: array
                                              x-kubernetes-list-type: set
                                            mountPath: {type: string}
                                            mountPropagation: {type: string}
                                            name: {type: string}
                                            readOnly: {type: boolean}
                                            recursiveReadOnly: {type: string}
                                            subPath: {type: string}
                                            subPathExpr: {type: string}
                                          required: [name, mountPath]
                                          type: object
                                        type: array
                                        x-kubernetes-list-map-keys: [mountPath]
                                        x-kubernetes-list-type: map
                                      workingDir: {type: string}
                                    required: [name]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                nodeName: {type: string}
                                nodeSelector:
                                  additionalProperties: {type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                os:
                                  properties:
                                    name: {type: string}
                                  required: [name]
                                  type: object
                                overhead:
                                  additionalProperties:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                                preemptionPolicy: {type: string}
                                priority: {format: int32, type: integer}
                                priorityClassName: {type: string}
                                readinessGates:
                                  items:
                                    properties:
                                      conditionType: {type: string}
                                    required: [conditionType]
                                    type: object
                                  type: array
                                resourceClaims:
                                  items:
                                    properties:
                                      name: {type: string}
                                      resourceClaimName: {type: string}
                                      resourceClaimTemplateName: {type: string}
                                    required: [name]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                resources:
                                  properties:
                                    claims:
                                      items:
                                        properties:
                                          name: {type: string}
                                          request: {type: string}
                                        required: [name]
                                        type: object
                                      type: array
                                      x-kubernetes-list-map-keys: [name]
                                      x-kubernetes-list-type: map
                                    limits:
                                      additionalProperties:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                        x-kubernetes-int-or-string: true
                                      type: object
                                    requests:
                                      additionalProperties:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                        x-kubernetes-int-or-string: true
                                      type: object
                                  type: object
                                restartPolicy: {type: string}
                                runtimeClassName: {type: string}
                                schedulerName: {type: string}
                                schedulingGates:
                                  items:
                                    properties:
                                      name: {type: string}
                                    required: [name]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                schedulingGroup:
                                  properties:
                                    podGroupName: {type: string}
                                  type: object
                                securityContext:
                                  properties:
                                    appArmorProfile:
                                      properties:
                                        localhostProfile: {type: string}
                                        type: {type: string}
                                      required: [type]
                                      type: object
                                    fsGroup: {format: int64, type: integer}
                                    fsGroupChangePolicy: {type: string}
                                    runAsGroup: {format: int64, type: integer}
                                    runAsNonRoot: {type: boolean}
                                    runAsUser: {format: int64, type: integer}
                                    seLinuxChangePolicy: {type: string}
                                    seLinuxOptions:
                                      properties:
                                        level: {type: string}
                                        role: {type: string}
                                        type: {type: string}
                                        user: {type: string}
                                      type: object
                                    seccompProfile:
                                      properties:
                                        localhostProfile: {type: string}
                                        type: {type: string}
                                      required: [type]
                                      type: object
                                    supplementalGroups:
                                      items: {format: int64, type: integer}
                                      type: array
                                    supplementalGroupsPolicy: {type: string}
                                    sysctls:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                        required: [name, value]
                                        type: object
                                      type: array
                                    windowsOptions:
                                      properties:
                                        gmsaCredentialSpec: {type: string}
                                        gmsaCredentialSpecName: {type: string}
                                        hostProcess: {type: boolean}
                                        runAsUserName: {type: string}
                                      type: object
                                  type: object
                                serviceAccount: {type: string}
                                serviceAccountName: {type: string}
                                setHostnameAsFQDN: {type: boolean}
                                shareProcessNamespace: {type: boolean}
                                subdomain: {type: string}
                                terminationGracePeriodSeconds: {format: int64, type: integer}
                                tolerations:
                                  items:
                                    properties:
                                      effect: {type: string}
                                      key: {type: string}
                                      operator: {type: string}
                                      tolerationSeconds: {format: int64, type: integer}
                                      value: {type: string}
                                    type: object
                                  type: array
                                topologySpreadConstraints:
                                  items:
                                    properties:
                                      labelSelector:
                                        properties:
                                          matchExpressions:
                                            items:
                                              properties:
                                                key: {type: string}
                                                operator: {type: string}
                                                values:
                                                  items: {type: string}
                                                  type: array
                                              required: [key, operator]
                                              type: object
                                            type: array
                                          matchLabels:
                                            additionalProperties: {type: string}
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      matchLabelKeys:
                                        items: {type: string}
                                        type: array
                                      maxSkew: {format: int32, type: integer}
                                      minDomains: {format: int32, type: integer}
                                      nodeAffinityPolicy: {type: string}
                                      nodeTaintsPolicy: {type: string}
                                      topologyKey: {type: string}
                                      whenUnsatisfiable: {type: string}
                                    required: [maxSkew, topologyKey, whenUnsatisfiable]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [topologyKey, whenUnsatisfiable]
                                  x-kubernetes-list-type: map
                                volumes:
                                  items:
                                    properties:
                                      awsElasticBlockStore:
                                        properties:
                                          fsType: {type: string}
                                          partition: {format: int32, type: integer}
                                          readOnly: {type: boolean}
                                          volumeID: {type: string}
                                        required: [volumeID]
                                        type: object
                                      azureDisk:
                                        properties:
                                          cachingMode: {type: string}
                                          diskName: {type: string}
                                          diskURI: {type: string}
                                          fsType: {default: ext4, type: string}
                                          kind: {type: string}
                                          readOnly: {default: false, type: boolean}
                                        required: [diskName, diskURI]
                                        type: object
                                      azureFile:
                                        properties:
                                          readOnly: {type: boolean}
                                          secretName: {type: string}
                                          shareName: {type: string}
                                        required: [secretName, shareName]
                                        type: object
                                      cephfs:
                                        properties:
                                          monitors:
                                            items: {type: string}
                                            type: array
                                          path: {type: string}
                                          readOnly: {type: boolean}
                                          secretFile: {type: string}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          user: {type: string}
                                        required: [monitors]
                                        type: object
                                      cinder:
                                        properties:
                                          fsType: {type: string}
                                          readOnly: {type: boolean}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          volumeID: {type: string}
                                        required: [volumeID]
                                        type: object
                                      configMap:
                                        properties:
                                          defaultMode: {format: int32, type: integer}
                                          defaultUser: {format: int64, type: integer}
                                          items:
                                            items:
                                              properties:
                                                key: {type: string}
                                                mode: {format: int32, type: integer}
                                                path: {type: string}
                                                user: {format: int64, type: integer}
                                              required: [key, path]
                                              type: object
                                            type: array
                                          name: {default: '', type: string}
                                          optional: {type: boolean}
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      csi:
                                        properties:
                                          driver: {type: string}
                                          fsType: {type: string}
                                          nodePublishSecretRef:
                                            properties:
                                              name: {default: '', type: string}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          readOnly: {type: boolean}
                                          volumeAttributes:
                                            additionalProperties: {type: string}
                                            type: object
                                        required: [driver]
                                        type: object
                                      downwardAPI:
                                        properties:
                                          defaultMode: {format: int32, type: integer}
                                          defaultUser: {format: int64, type: integer}
                                          items:
                                            items:
                                              properties:
                                                fieldRef:
                                                  properties:
                                                    apiVersion: {type: string}
                                                    fieldPath: {type: string}
                                                  required: [fieldPath]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                mode: {format: int32, type: integer}
                                                path: {type: string}
                                                resourceFieldRef:
                                                  properties:
                                                    containerName: {type: string}
                                                    divisor:
                                                      anyOf:
                                                      - {type: integer}
                                                      - {type: string}
                                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                      x-kubernetes-int-or-string: true
                                                    resource: {type: string}
                                                  required: [resource]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                user: {format: int64, type: integer}
                                              required: [path]
                                              type: object
                                            type: array
                                        type: object
                                      emptyDir:
                                        properties:
                                          medium: {type: string}
                                          mode: {format: int32, type: integer}
                                          sizeLimit:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                        type: object
                                      ephemeral:
                                        properties:
                                          volumeClaimTemplate:
                                            properties:
                                              metadata:
                                                properties:
                                                  annotations:
                                                    additionalProperties: {type: string}
                                                    type: object
                                                  finalizers:
                                                    items: {type: string}
                                                    type: array
                                                  labels:
                                                    additionalProperties: {type: string}
                                                    type: object
                                                  name: {type: string}
                                                  namespace: {type: string}
                                                type: object
                                              spec:
                                                properties:
                                                  accessModes:
                                                    items: {type: string}
                                                    type: array
                                                  dataSource:
                                                    properties:
                                                      apiGroup: {type: string}
                                                      kind: {type: string}
                                                      name: {type: string}
                                                    required: [kind, name]
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  dataSourceRef:
                                                    properties:
                                                      apiGroup: {type: string}
                                                      kind: {type: string}
                                                      name: {type: string}
                                                      namespace: {type: string}
                                                    required: [kind, name]
                                                    type: object
                                                  resources:
                                                    properties:
                                                      limits:
                                                        additionalProperties:
                                                          anyOf:
                                                          - {type: integer}
                                                          - {type: string}
                                                          pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                      requests:
                                                        additionalProperties:
                                                          anyOf:
                                                          - {type: integer}
                                                          - {type: string}
                                                          pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                          x-kubernetes-int-or-string: true
                                                        type: object
                                                    type: object
                                                  selector:
                                                    properties:
                                                      matchExpressions:
                                                        items:
                                                          properties:
                                                            key: {type: string}
                                                            operator: {type: string}
                                                            values:
                                                              items: {type: string}
                                                              type: array
                                                          required: [key, operator]
                                                          type: object
                                                        type: array
                                                      matchLabels:
                                                        additionalProperties: {type: string}
                                                        type: object
                                                    type: object
                                                    x-kubernetes-map-type: atomic
                                                  storageClassName: {type: string}
                                                  volumeAttributesClassName: {type: string}
                                                  volumeMode: {type: string}
                                                  volumeName: {type: string}
                                                type: object
                                            required: [spec]
                                            type: object
                                        type: object
                                      fc:
                                        properties:
                                          fsType: {type: string}
                                          lun: {format: int32, type: integer}
                                          readOnly: {type: boolean}
                                          targetWWNs:
                                            items: {type: string}
                                            type: array
                                          wwids:
                                            items: {type: string}
                                            type: array
                                        type: object
                                      flexVolume:
                                        properties:
                                          driver: {type: string}
                                          fsType: {type: string}
                                          options:
                                            additionalProperties: {type: string}
                                            type: object
                                          readOnly: {type: boolean}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                        required: [driver]
                                        type: object
                                      flocker:
                                        properties:
                                          datasetName: {type: string}
                                          datasetUUID: {type: string}
                                        type: object
                                      gcePersistentDisk:
                                        properties:
                                          fsType: {type: string}
                                          partition: {format: int32, type: integer}
                                          pdName: {type: string}
                                          readOnly: {type: boolean}
                                        required: [pdName]
                                        type: object
                                      gitRepo:
                                        properties:
                                          directory: {type: string}
                                          repository: {type: string}
                                          revision: {type: string}
                                        required: [repository]
                                        type: object
                                      glusterfs:
                                        properties:
                                          endpoints: {type: string}
                                          path: {type: string}
                                          readOnly: {type: boolean}
                                        required: [endpoints, path]
                                        type: object
                                      hostPath:
                                        properties:
                                          path: {type: string}
                                          type: {type: string}
                                        required: [path]
                                        type: object
                                      image:
                                        properties:
                                          pullPolicy: {type: string}
                                          reference: {type: string}
                                        type: object
                                      iscsi:
                                        properties:
                                          chapAuthDiscovery: {type: boolean}
                                          chapAuthSession: {type: boolean}
                                          fsType: {type: string}
                                          initiatorName: {type: string}
                                          iqn: {type: string}
                                          iscsiInterface: {default: default, type: string}
                                          lun: {format: int32, type: integer}
                                          portals:
                                            items: {type: string}
                                            type: array
                                          readOnly: {type: boolean}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          targetPortal: {type: string}
                                        required: [targetPortal, iqn, lun]
                                        type: object
                                      name: {type: string}
                                      nfs:
                                        properties:
                                          path: {type: string}
                                          readOnly: {type: boolean}
                                          server: {type: string}
                                        required: [server, path]
                                        type: object
                                      persistentVolumeClaim:
                                        properties:
                                          claimName: {type: string}
                                          readOnly: {type: boolean}
                                        required: [claimName]
                                        type: object
                                      photonPersistentDisk:
                                        properties:
                                          fsType: {type: string}
                                          pdID: {type: string}
                                        required: [pdID]
                                        type: object
                                      portworxVolume:
                                        properties:
                                          fsType: {type: string}
                                          readOnly: {type: boolean}
                                          volumeID: {type: string}
                                        required: [volumeID]
                                        type: object
                                      projected:
                                        properties:
                                          defaultMode: {format: int32, type: integer}
                                          defaultUser: {format: int64, type: integer}
                                          sources:
                                            items:
                                              properties:
                                                clusterTrustBundle:
                                                  properties:
                                                    labelSelector:
                                                      properties:
                                                        matchExpressions:
                                                          items:
                                                            properties:
                                                              key: {type: string}
                                                              operator: {type: string}
                                                              values:
                                                                items: {type: string}
                                                                type: array
                                                            required: [key, operator]
                                                            type: object
                                                          type: array
                                                        matchLabels:
                                                          additionalProperties: {type: string}
                                                          type: object
                                                      type: object
                                                      x-kubernetes-map-type: atomic
                                                    name: {type: string}
                                                    optional: {type: boolean}
                                                    path: {type: string}
                                                    signerName: {type: string}
                                                    user: {format: int64, type: integer}
                                                  required: [path]
                                                  type: object
                                                configMap:
                                                  properties:
                                                    items:
                                                      items:
                                                        properties:
                                                          key: {type: string}
                                                          mode: {format: int32, type: integer}
                                                          path: {type: string}
                                                          user: {format: int64, type: integer}
                                                        required: [key, path]
                                                        type: object
                                                      type: array
                                                    name: {default: '', type: string}
                                                    optional: {type: boolean}
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                downwardAPI:
                                                  properties:
                                                    items:
                                                      items:
                                                        properties:
                                                          fieldRef:
                                                            properties:
                                                              apiVersion: {type: string}
                                                              fieldPath: {type: string}
                                                            required: [fieldPath]
                                                            type: object
                                                            x-kubernetes-map-type: atomic
                                                          mode: {format: int32, type: integer}
                                                          path: {type: string}
                                                          resourceFieldRef:
                                                            properties:
                                                              containerName: {type: string}
                                                              divisor:
                                                                anyOf:
                                                                - {type: integer}
                                                                - {type: string}
                                                                pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                                x-kubernetes-int-or-string: true
                                                              resource: {type: string}
                                                            required: [resource]
                                                            type: object
                                                            x-kubernetes-map-type: atomic
                                                          user: {format: int64, type: integer}
                                                        required: [path]
                                                        type: object
                                                      type: array
                                                  type: object
                                                podCertificate:
                                                  properties:
                                                    certificateChainPath: {type: string}
                                                    credentialBundlePath: {type: string}
                                                    keyPath: {type: string}
                                                    keyType: {type: string}
                                                    maxExpirationSeconds: {format: int32, type: integer}
                                                    signerName: {type: string}
                                                    user: {format: int64, type: integer}
                                                    userAnnotations:
                                                      additionalProperties: {type: string}
                                                      type: object
                                                  required: [signerName, keyType]
                                                  type: object
                                                secret:
                                                  properties:
                                                    items:
                                                      items:
                                                        properties:
                                                          key: {type: string}
                                                          mode: {format: int32, type: integer}
                                                          path: {type: string}
                                                          user: {format: int64, type: integer}
                                                        required: [key, path]
                                                        type: object
                                                      type: array
                                                    name: {default: '', type: string}
                                                    optional: {type: boolean}
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                serviceAccountToken:
                                                  properties:
                                                    audience: {type: string}
                                                    expirationSeconds: {format: int64, type: integer}
                                                    path: {type: string}
                                                    user: {format: int64, type: integer}
                                                  required: [path]
                                                  type: object
                                              type: object
                                            type: array
                                        type: object
                                      quobyte:
                                        properties:
                                          group: {type: string}
                                          readOnly: {type: boolean}
                                          registry: {type: string}
                                          tenant: {type: string}
                                          user: {type: string}
                                          volume: {type: string}
                                        required: [registry, volume]
                                        type: object
                                      rbd:
                                        properties:
                                          fsType: {type: string}
                                          image: {type: string}
                                          keyring: {default: /etc/ceph/keyring, type: string}
                                          monitors:
                                            items: {type: string}
                                            type: array
                                          pool: {default: rbd, type: string}
                                          readOnly: {type: boolean}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          user: {default: admin, type: string}
                                        required: [monitors, image]
                                        type: object
                                      scaleIO:
                                        properties:
                                          fsType: {default: xfs, type: string}
                                          gateway: {type: string}
                                          protectionDomain: {type: string}
                                          readOnly: {type: boolean}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          sslEnabled: {type: boolean}
                                          storageMode: {default: ThinProvisioned, type: string}
                                          storagePool: {type: string}
                                          system: {type: string}
                                          volumeName: {type: string}
                                        required: [gateway, system, secretRef]
                                        type: object
                                      secret:
                                        properties:
                                          defaultMode: {format: int32, type: integer}
                                          defaultUser: {format: int64, type: integer}
                                          items:
                                            items:
                                              properties:
                                                key: {type: string}
                                                mode: {format: int32, type: integer}
                                                path: {type: string}
                                                user: {format: int64, type: integer}
                                              required: [key, path]
                                              type: object
                                            type: array
                                          optional: {type: boolean}
                                          secretName: {type: string}
                                        type: object
                                      storageos:
                                        properties:
                                          fsType: {type: string}
                                          readOnly: {type: boolean}
                                          secretRef:
                                            properties:
                                              name: {default: '', type: string}
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          volumeName: {type: string}
                                          volumeNamespace: {type: string}
                                        type: object
                                      vsphereVolume:
                                        properties:
                                          fsType: {type: string}
                                          storagePolicyID: {type: string}
                                          storagePolicyName: {type: string}
                                          volumePath: {type: string}
                                        required: [volumePath]
                                        type: object
                                    required: [name]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                              required: [containers]
                              type: object
                          type: object
                      required: [groupName, maxReplicas, minReplicas, template]
                      type: object
                    type: array
                    x-kubernetes-list-map-keys: [groupName]
                    x-kubernetes-list-type: map
                required: [headGroupSpec]
                type: object
              runtimeEnvYAML: {description: 'The job''s runtime environment as YAML text, up to 130 kB as JSON.', type: string}
              shutdownAfterJobFinishes: {description: Deletes the cluster once the RayJob has finished., type: boolean}
              submissionMode: {default: K8sJobMode, description: 'Who submits the job: a Kubernetes Job (K8sJobMode), the operator (HTTPMode), a container in the head Pod (SidecarMode) or you (InteractiveMode).', type: string}
              submitterConfig:
                description: Settings of the submitter's Kubernetes Job.
                properties:
                  backoffLimit: {description: 'How often a failed submitter Pod is replaced. Unset, 2.', format: int32, type: integer}
                type: object
              submitterPodTemplate:
                description: Replaces the submitter's Pod in K8sJobMode. It needs an image and a restartPolicy. If its first container has a command, that command must submit the job.
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties: {type: string}
                        type: object
                      finalizers:
                        items: {type: string}
                        type: array
                      labels:
                        additionalProperties: {type: string}
                        type: object
                      name: {type: string}
                      namespace: {type: string}
                    type: object
                  spec:
                    properties:
                      activeDeadlineSeconds: {format: int64, type: integer}
                      affinity:
                        properties:
                          nodeAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    preference:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    weight: {format: int32, type: integer}
                                  required: [weight, preference]
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                properties:
                                  nodeSelectorTerms:
                                    items:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    type: array
                                required: [nodeSelectorTerms]
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                          podAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        matchLabelKeys:
                                          items: {type: string}
                                          type: array
                                        mismatchLabelKeys:
                                          items: {type: string}
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        namespaces:
                                          items: {type: string}
                                          type: array
                                        topologyKey: {type: string}
                                      required: [topologyKey]
                                      type: object
                                    weight: {format: int32, type: integer}
                                  required: [weight, podAffinityTerm]
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties: {type: string}
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      items: {type: string}
                                      type: array
                                    mismatchLabelKeys:
                                      items: {type: string}
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties: {type: string}
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      items: {type: string}
                                      type: array
                                    topologyKey: {type: string}
                                  required: [topologyKey]
                                  type: object
                                type: array
                            type: object
                          podAntiAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        matchLabelKeys:
                                          items: {type: string}
                                          type: array
                                        mismatchLabelKeys:
                                          items: {type: string}
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        namespaces:
                                          items: {type: string}
                                          type: array
                                        topologyKey: {type: string}
                                      required: [topologyKey]
                                      type: object
                                    weight: {format: int32, type: integer}
                                  required: [weight, podAffinityTerm]
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties: {type: string}
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      items: {type: string}
                                      type: array
                                    mismatchLabelKeys:
                                      items: {type: string}
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key: {type: string}
                                              operator: {type: string}
                                              values:
                                                items: {type: string}
                                                type: array
                                            required: [key, operator]
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties: {type: string}
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      items: {type: string}
                                      type: array
                                    topologyKey: {type: string}
                                  required: [topologyKey]
                                  type: object
                                type: array
                            type: object
                        type: object
                      automountServiceAccountToken: {type: boolean}
                      containers:
                        items:
                          properties:
                            args:
                              items: {type: string}
                              type: array
                            command:
                              items: {type: string}
                              type: array
                            env:
                              items:
                                properties:
                                  name: {type: string}
                                  value: {type: string}
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key: {type: string}
                                          name: {default: '', type: string}
                                          optional: {type: boolean}
                                        required: [key]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      fieldRef:
                                        properties:
                                          apiVersion: {type: string}
                                          fieldPath: {type: string}
                                        required: [fieldPath]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      fileKeyRef:
                                        properties:
                                          key: {type: string}
                                          optional: {default: false, type: boolean}
                                          path: {type: string}
                                          volumeName: {type: string}
                                        required: [volumeName, path, key]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      resourceFieldRef:
                                        properties:
                                          containerName: {type: string}
                                          divisor:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          resource: {type: string}
                                        required: [resource]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      secretKeyRef:
                                        properties:
                                          key: {type: string}
                                          name: {default: '', type: string}
                                          optional: {type: boolean}
                                        required: [key]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                    type: object
                                required: [name]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [name]
                              x-kubernetes-list-type: map
                            envFrom:
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name: {default: '', type: string}
                                      optional: {type: boolean}
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  prefix: {type: string}
                                  secretRef:
                                    properties:
                                      name: {default: '', type: string}
                                      optional: {type: boolean}
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              type: array
                            image: {type: string}
                            imagePullPolicy: {type: string}
                            lifecycle:
                              properties:
                                postStart:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items: {type: string}
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host: {type: string}
                                        httpHeaders:
                                          items:
                                            properties:
                                              name: {type: string}
                                              value: {type: string}
                                            required: [name, value]
                                            type: object
                                          type: array
                                        path: {type: string}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                        protocol: {type: string}
                                        scheme: {type: string}
                                      required: [port]
                                      type: object
                                    sleep:
                                      properties:
                                        seconds: {format: int64, type: integer}
                                      required: [seconds]
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host: {type: string}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                      required: [port]
                                      type: object
                                  type: object
                                preStop:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items: {type: string}
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host: {type: string}
                                        httpHeaders:
                                          items:
                                            properties:
                                              name: {type: string}
                                              value: {type: string}
                                            required: [name, value]
                                            type: object
                                          type: array
                                        path: {type: string}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                        protocol: {type: string}
                                        scheme: {type: string}
                                      required: [port]
                                      type: object
                                    sleep:
                                      properties:
                                        seconds: {format: int64, type: integer}
                                      required: [seconds]
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host: {type: string}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                      required: [port]
                                      type: object
                                  type: object
                                stopSignal: {type: string}
                              type: object
                            livenessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items: {type: string}
                                      type: array
                                  type: object
                                failureThreshold: {format: int32, type: integer}
                                grpc:
                                  properties:
                                    mode: {type: string}
                                    port: {format: int32, type: integer}
                                    service: {default: '', type: string}
                                  required: [port]
                                  type: object
                                httpGet:
                                  properties:
                                    host: {type: string}
                                    httpHeaders:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                        required: [name, value]
                                        type: object
                                      type: array
                                    path: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                    protocol: {type: string}
                                    scheme: {type: string}
                                  required: [port]
                                  type: object
                                initialDelaySeconds: {format: int32, type: integer}
                                periodSeconds: {format: int32, type: integer}
                                successThreshold: {format: int32, type: integer}
                                tcpSocket:
                                  properties:
                                    host: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                  required: [port]
                                  type: object
                                terminationGracePeriodSeconds: {format: int64, type: integer}
                                timeoutSeconds: {format: int32, type: integer}
                              type: object
                            name: {type: string}
                            ports:
                              items:
                                properties:
                                  containerPort: {format: int32, type: integer}
                                  hostIP: {type: string}
                                  hostPort: {format: int32, type: integer}
                                  name: {type: string}
                                  protocol: {default: TCP, type: string}
                                required: [containerPort]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [containerPort, protocol]
                              x-kubernetes-list-type: map
                            readinessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items: {type: string}
                                      type: array
                                  type: object
                                failureThreshold: {format: int32, type: integer}
                                grpc:
                                  properties:
                                    mode: {type: string}
                                    port: {format: int32, type: integer}
                                    service: {default: '', type: string}
                                  required: [port]
                                  type: object
                                httpGet:
                                  properties:
                                    host: {type: string}
                                    httpHeaders:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                        required: [name, value]
                                        type: object
                                      type: array
                                    path: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                    protocol: {type: string}
                                    scheme: {type: string}
                                  required: [port]
                                  type: object
                                initialDelaySeconds: {format: int32, type: integer}
                                periodSeconds: {format: int32, type: integer}
                                successThreshold: {format: int32, type: integer}
                                tcpSocket:
                                  properties:
                                    host: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                  required: [port]
                                  type: object
                                terminationGracePeriodSeconds: {format: int64, type: integer}
                                timeoutSeconds: {format: int32, type: integer}
                              type: object
                            resizePolicy:
                              items:
                                properties:
                                  resourceName: {type: string}
                                  restartPolicy: {type: string}
                                required: [resourceName, restartPolicy]
                                type: object
                              type: array
                            resources:
                              properties:
                                claims:
                                  items:
                                    properties:
                                      name: {type: string}
                                      request: {type: string}
                                    required: [name]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                limits:
                                  additionalProperties:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                                requests:
                                  additionalProperties:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                              type: object
                            restartPolicy: {type: string}
                            restartPolicyRules:
                              items:
                                properties:
                                  action: {type: string}
                                  exitCodes:
                                    properties:
                                      operator: {type: string}
                                      values:
                                        items: {format: int32, type: integer}
                                        type: array
                                        x-kubernetes-list-type: set
                                    required: [operator]
                                    type: object
                                required: [action]
                                type: object
                              type: array
                            securityContext:
                              properties:
                                allowPrivilegeEscalation: {type: boolean}
                                appArmorProfile:
                                  properties:
                                    localhostProfile: {type: string}
                                    type: {type: string}
                                  required: [type]
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items: {type: string}
                                      type: array
                                    drop:
                                      items: {type: string}
                                      type: array
                                  type: object
                                privileged: {type: boolean}
                                procMount: {type: string}
                                readOnlyRootFilesystem: {type: boolean}
                                runAsGroup: {format: int64, type: integer}
                                runAsNonRoot: {type: boolean}
                                runAsUser: {format: int64, type: integer}
                                seLinuxOptions:
                                  properties:
                                    level: {type: string}
                                    role: {type: string}
                                    type: {type: string}
                                    user: {type: string}
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile: {type: string}
                                    type: {type: string}
                                  required: [type]
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec: {type: string}
                                    gmsaCredentialSpecName: {type: string}
                                    hostProcess: {type: boolean}
                                    runAsUserName: {type: string}
                                  type: object
                              type: object
                            startupProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items: {type: string}
                                      type: array
                                  type: object
                                failureThreshold: {format: int32, type: integer}
                                grpc:
                                  properties:
                                    mode: {type: string}
                                    port: {format: int32, type: integer}
                                    service: {default: '', type: string}
                                  required: [port]
                                  type: object
                                httpGet:
                                  properties:
                                    host: {type: string}
                                    httpHeaders:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                        required: [name, value]
                                        type: object
                                      type: array
                                    path: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                    protocol: {type: string}
                                    scheme: {type: string}
                                  required: [port]
                                  type: object
                                initialDelaySeconds: {format: int32, type: integer}
                                periodSeconds: {format: int32, type: integer}
                                successThreshold: {format: int32, type: integer}
                                tcpSocket:
                                  properties:
                                    host: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                  required: [port]
                                  type: object
                                terminationGracePeriodSeconds: {format: int64, type: integer}
                                timeoutSeconds: {format: int32, type: integer}
                              type: object
                            stdin: {type: boolean}
                            stdinOnce: {type: boolean}
                            terminationMessagePath: {type: string}
                            terminationMessagePolicy: {type: string}
                            tty: {type: boolean}
                            volumeDevices:
                              items:
                                properties:
                                  devicePath: {type: string}
                                  name: {type: string}
                                required: [name, devicePath]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [devicePath]
                              x-kubernetes-list-type: map
                            volumeMounts:
                              items:
                                properties:
                                  bindMountOptions:
                                    items: {type: string}
                                    type: array
                                    x-kubernetes-list-type: set
                                  mountPath: {type: string}
                                  mountPropagation: {type: string}
                                  name: {type: string}
                                  readOnly: {type: boolean}
                                  recursiveReadOnly: {type: string}
                                  subPath: {type: string}
                                  subPathExpr: {type: string}
                                required: [name, mountPath]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [mountPath]
                              x-kubernetes-list-type: map
                            workingDir: {type: string}
                          required: [name]
                          type: object
                        type: array
                        x-kubernetes-list-map-keys: [name]
                        x-kubernetes-list-type: map
                      dnsConfig:
                        properties:
                          nameservers:
                            items: {type: string}
                            type: array
                          options:
                            items:
                              properties:
                                name: {type: string}
                                value: {type: string}
                              type: object
                            type: array
                          searches:
                            items: {type: string}
                            type: array
                        type: object
                      dnsPolicy: {type: string}
                      enableServiceLinks: {type: boolean}
                      ephemeralContainers:
                        items:
                          properties:
                            name: {type: string}
                          required: [name]
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                        x-kubernetes-list-map-keys: [name]
                        x-kubernetes-list-type: map
                      evictionResponders:
                        items:
                          properties:
                            name: {type: string}
                            priority: {format: int32, type: integer}
                          required: [name, priority]
                          type: object
                          x-kubernetes-map-type: atomic
                        type: array
                        x-kubernetes-list-map-keys: [name]
                        x-kubernetes-list-type: map
                      hostAliases:
                        items:
                          properties:
                            hostnames:
                              items: {type: string}
                              type: array
                            ip: {type: string}
                          required: [ip]
                          type: object
                        type: array
                        x-kubernetes-list-map-keys: [ip]
                        x-kubernetes-list-type: map
                      hostIPC: {type: boolean}
                      hostNetwork: {type: boolean}
                      hostPID: {type: boolean}
                      hostUsers: {type: boolean}
                      hostname: {type: string}
                      hostnameOverride: {type: string}
                      imagePullSecrets:
                        items:
                          properties:
                            name: {default: '', type: string}
                          type: object
                          x-kubernetes-map-type: atomic
                        type: array
                        x-kubernetes-list-map-keys: [name]
                        x-kubernetes-list-type: map
                      initContainers:
                        items:
                          properties:
                            args:
                              items: {type: string}
                              type: array
                            command:
                              items: {type: string}
                              type: array
                            env:
                              items:
                                properties:
                                  name: {type: string}
                                  value: {type: string}
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key: {type: string}
                                          name: {default: '', type: string}
                                          optional: {type: boolean}
                                        required: [key]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      fieldRef:
                                        properties:
                                          apiVersion: {type: string}
                                          fieldPath: {type: string}
                                        required: [fieldPath]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      fileKeyRef:
                                        properties:
                                          key: {type: string}
                                          optional: {default: false, type: boolean}
                                          path: {type: string}
                                          volumeName: {type: string}
                                        required: [volumeName, path, key]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      resourceFieldRef:
                                        properties:
                                          containerName: {type: string}
                                          divisor:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          resource: {type: string}
                                        required: [resource]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      secretKeyRef:
                                        properties:
                                          key: {type: string}
                                          name: {default: '', type: string}
                                          optional: {type: boolean}
                                        required: [key]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                    type: object
                                required: [name]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [name]
                              x-kubernetes-list-type: map
                            envFrom:
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name: {default: '', type: string}
                                      optional: {type: boolean}
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  prefix: {type: string}
                                  secretRef:
                                    properties:
                                      name: {default: '', type: string}
                                      optional: {type: boolean}
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              type: array
                            image: {type: string}
                            imagePullPolicy: {type: string}
                            lifecycle:
                              properties:
                                postStart:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items: {type: string}
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host: {type: string}
                                        httpHeaders:
                                          items:
                                            properties:
                                              name: {type: string}
                                              value: {type: string}
                                            required: [name, value]
                                            type: object
                                          type: array
                                        path: {type: string}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                        protocol: {type: string}
                                        scheme: {type: string}
                                      required: [port]
                                      type: object
                                    sleep:
                                      properties:
                                        seconds: {format: int64, type: integer}
                                      required: [seconds]
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host: {type: string}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                      required: [port]
                                      type: object
                                  type: object
                                preStop:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items: {type: string}
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host: {type: string}
                                        httpHeaders:
                                          items:
                                            properties:
                                              name: {type: string}
                                              value: {type: string}
                                            required: [name, value]
                                            type: object
                                          type: array
                                        path: {type: string}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                        protocol: {type: string}
                                        scheme: {type: string}
                                      required: [port]
                                      type: object
                                    sleep:
                                      properties:
                                        seconds: {format: int64, type: integer}
                                      required: [seconds]
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host: {type: string}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                      required: [port]
                                      type: object
                                  type: object
                                stopSignal: {type: string}
                              type: object
                            livenessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items: {type: string}
                                      type: array
                                  type: object
                                failureThreshold: {format: int32, type: integer}
                                grpc:
                                  properties:
                                    mode: {type: string}
                                    port: {format: int32, type: integer}
                                    service: {default: '', type: string}
                                  required: [port]
                                  type: object
                                httpGet:
                                  properties:
                                    host: {type: string}
                                    httpHeaders:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                        required: [name, value]
                                        type: object
                                      type: array
                                    path: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                    protocol: {type: string}
                                    scheme: {type: string}
                                  required: [port]
                                  type: object
                                initialDelaySeconds: {format: int32, type: integer}
                                periodSeconds: {format: int32, type: integer}
                                successThreshold: {format: int32, type: integer}
                                tcpSocket:
                                  properties:
                                    host: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                  required: [port]
                                  type: object
                                terminationGracePeriodSeconds: {format: int64, type: integer}
                                timeoutSeconds: {format: int32, type: integer}
                              type: object
                            name: {type: string}
                            ports:
                              items:
                                properties:
                                  containerPort: {format: int32, type: integer}
                                  hostIP: {type: string}
                                  hostPort: {format: int32, type: integer}
                                  name: {type: string}
                                  protocol: {default: TCP, type: string}
                                required: [containerPort]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [containerPort, protocol]
                              x-kubernetes-list-type: map
                            readinessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items: {type: string}
                                      type: array
                                  type: object
                                failureThreshold: {format: int32, type: integer}
                                grpc:
                                  properties:
                                    mode: {type: string}
                                    port: {format: int32, type: integer}
                                    service: {default: '', type: string}
                                  required: [port]
                                  type: object
                                httpGet:
                                  properties:
                                    host: {type: string}
                                    httpHeaders:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                        required: [name, value]
                                        type: object
                                      type: array
                                    path: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                    protocol: {type: string}
                                    scheme: {type: string}
                                  required: [port]
                                  type: object
                                initialDelaySeconds: {format: int32, type: integer}
                                periodSeconds: {format: int32, type: integer}
                                successThreshold: {format: int32, type: integer}
                                tcpSocket:
                                  properties:
                                    host: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                  required: [port]
                                  type: object
                                terminationGracePeriodSeconds: {format: int64, type: integer}
                                timeoutSeconds: {format: int32, type: integer}
                              type: object
                            resizePolicy:
                              items:
                                properties:
                                  resourceName: {type: string}
                                  restartPolicy: {type: string}
                                required: [resourceName, restartPolicy]
                                type: object
                              type: array
                            resources:
                              properties:
                                claims:
                                  items:
                                    properties:
                                      name: {type: string}
                                      request: {type: string}
                                    required: [name]
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys: [name]
                                  x-kubernetes-list-type: map
                                limits:
                                  additionalProperties:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                                requests:
                                  additionalProperties:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                              type: object
                            restartPolicy: {type: string}
                            restartPolicyRules:
                              items:
                                properties:
                                  action: {type: string}
                                  exitCodes:
                                    properties:
                                      operator: {type: string}
                                      values:
                                        items: {format: int32, type: integer}
                                        type: array
                                        x-kubernetes-list-type: set
                                    required: [operator]
                                    type: object
                                required: [action]
                                type: object
                              type: array
                            securityContext:
                              properties:
                                allowPrivilegeEscalation: {type: boolean}
                                appArmorProfile:
                                  properties:
                                    localhostProfile: {type: string}
                                    type: {type: string}
                                  required: [type]
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items: {type: string}
                                      type: array
                                    drop:
                                      items: {type: string}
                                      type: array
                                  type: object
                                privileged: {type: boolean}
                                procMount: {type: string}
                                readOnlyRootFilesystem: {type: boolean}
                                runAsGroup: {format: int64, type: integer}
                                runAsNonRoot: {type: boolean}
                                runAsUser: {format: int64, type: integer}
                                seLinuxOptions:
                                  properties:
                                    level: {type: string}
                                    role: {type: string}
                                    type: {type: string}
                                    user: {type: string}
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile: {type: string}
                                    type: {type: string}
                                  required: [type]
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec: {type: string}
                                    gmsaCredentialSpecName: {type: string}
                                    hostProcess: {type: boolean}
                                    runAsUserName: {type: string}
                                  type: object
                              type: object
                            startupProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items: {type: string}
                                      type: array
                                  type: object
                                failureThreshold: {format: int32, type: integer}
                                grpc:
                                  properties:
                                    mode: {type: string}
                                    port: {format: int32, type: integer}
                                    service: {default: '', type: string}
                                  required: [port]
                                  type: object
                                httpGet:
                                  properties:
                                    host: {type: string}
                                    httpHeaders:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                        required: [name, value]
                                        type: object
                                      type: array
                                    path: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                    protocol: {type: string}
                                    scheme: {type: string}
                                  required: [port]
                                  type: object
                                initialDelaySeconds: {format: int32, type: integer}
                                periodSeconds: {format: int32, type: integer}
                                successThreshold: {format: int32, type: integer}
                                tcpSocket:
                                  properties:
                                    host: {type: string}
                                    port:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                  required: [port]
                                  type: object
                                terminationGracePeriodSeconds: {format: int64, type: integer}
                                timeoutSeconds: {format: int32, type: integer}
                              type: object
                            stdin: {type: boolean}
                            stdinOnce: {type: boolean}
                            terminationMessagePath: {type: string}
                            terminationMessagePolicy: {type: string}
                            tty: {type: boolean}
                            volumeDevices:
                              items:
                                properties:
                                  devicePath: {type: string}
                                  name: {type: string}
                                required: [name, devicePath]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [devicePath]
                              x-kubernetes-list-type: map
                            volumeMounts:
                              items:
                                properties:
                                  bindMountOptions:
                                    items: {type: string}
                                    type: array
                                    x-kubernetes-list-type: set
                                  mountPath: {type: string}
                                  mountPropagation: {type: string}
                                  name: {type: string}
                                  readOnly: {type: boolean}
                                  recursiveReadOnly: {type: string}
                                  subPath: {type: string}
                                  subPathExpr: {type: string}
                                required: [name, mountPath]
                                type: object
                              type: array
                              x-kubernetes-list-map-keys: [mountPath]
                              x-kubernetes-list-type: map
                            workingDir: {type: string}
                          required: [name]
                          type: object
                        type: array
                        x-kubernetes-list-map-keys: [name]
                        x-kubernetes-list-type: map
                      nodeName: {type: string}
                      nodeSelector:
                        additionalProperties: {type: string}
                        type: object
                        x-kubernetes-map-type: atomic
                      os:
                        properties:
                          name: {type: string}
                        required: [name]
                        type: object
                      overhead:
                        additionalProperties:
                          anyOf:
                          - {type: integer}
                          - {type: string}
                          pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                          x-kubernetes-int-or-string: true
                        type: object
                      preemptionPolicy: {type: string}
                      priority: {format: int32, type: integer}
                      priorityClassName: {type: string}
                      readinessGates:
                        items:
                          properties:
                            conditionType: {type: string}
                          required: [conditionType]
                          type: object
                        type: array
                      resourceClaims:
                        items:
                          properties:
                            name: {type: string}
                            resourceClaimName: {type: string}
                            resourceClaimTemplateName: {type: string}
                          required: [name]
                          type: object
                        type: array
                        x-kubernetes-list-map-keys: [name]
                        x-kubernetes-list-type: map
                      resources:
                        properties:
                          claims:
                            items:
                              properties:
                                name: {type: string}
                                request: {type: string}
                              required: [name]
                              type: object
                            type: array
                            x-kubernetes-list-map-keys: [name]
                            x-kubernetes-list-type: map
                          limits:
                            additionalProperties:
                              anyOf:
                              - {type: integer}
                              - {type: string}
                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - {type: integer}
                              - {type: string}
                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      restartPolicy: {type: string}
                      runtimeClassName: {type: string}
                      schedulerName: {type: string}
                      schedulingGates:
                        items:
                          properties:
                            name: {type: string}
                          required: [name]
                          type: object
                        type: array
                        x-kubernetes-list-map-keys: [name]
                        x-kubernetes-list-type: map
                      schedulingGroup:
                        properties:
                          podGroupName: {type: string}
                        type: object
                      securityContext:
                        properties:
                          appArmorProfile:
                            properties:
                              localhostProfile: {type: string}
                              type: {type: string}
                            required: [type]
                            type: object
                          fsGroup: {format: int64, type: integer}
                          fsGroupChangePolicy: {type: string}
                          runAsGroup: {format: int64, type: integer}
                          runAsNonRoot: {type: boolean}
                          runAsUser: {format: int64, type: integer}
                          seLinuxChangePolicy: {type: string}
                          seLinuxOptions:
                            properties:
                              level: {type: string}
                              role: {type: string}
                              type: {type: string}
                              user: {type: string}
                            type: object
                          seccompProfile:
                            properties:
                              localhostProfile: {type: string}
                              type: {type: string}
                            required: [type]
                            type: object
                          supplementalGroups:
                            items: {format: int64, type: integer}
                            type: array
                          supplementalGroupsPolicy: {type: string}
                          sysctls:
                            items:
                              properties:
                                name: {type: string}
                                value: {type: string}
                              required: [name, value]
                              type: object
                            type: array
                          windowsOptions:
                            properties:
                              gmsaCredentialSpec: {type: string}
                              gmsaCredentialSpecName: {type: string}
                              hostProcess: {type: boolean}
                              runAsUserName: {type: string}
                            type: object
                        type: object
                      serviceAccount: {type: string}
                      serviceAccountName: {type: string}
                      setHostnameAsFQDN: {type: boolean}
                      shareProcessNamespace: {type: boolean}
                      subdomain: {type: string}
                      terminationGracePeriodSeconds: {format: int64, type: integer}
                      tolerations:
                        items:
                          properties:
                            effect: {type: string}
                            key: {type: string}
                            operator: {type: string}
                            tolerationSeconds: {format: int64, type: integer}
                            value: {type: string}
                          type: object
                        type: array
                      topologySpreadConstraints:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key: {type: string}
                                      operator: {type: string}
                                      values:
                                        items: {type: string}
                                        type: array
                                    required: [key, operator]
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties: {type: string}
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            matchLabelKeys:
                              items: {type: string}
                              type: array
                            maxSkew: {format: int32, type: integer}
                            minDomains: {format: int32, type: integer}
                            nodeAffinityPolicy: {type: string}
                            nodeTaintsPolicy: {type: string}
                            topologyKey: {type: string}
                            whenUnsatisfiable: {type: string}
                          required: [maxSkew, topologyKey, whenUnsatisfiable]
                          type: object
                        type: array
                        x-kubernetes-list-map-keys: [topologyKey, whenUnsatisfiable]
                        x-kubernetes-list-type: map
                      volumes:
                        items:
                          properties:
                            awsElasticBlockStore:
                              properties:
                                fsType: {type: string}
                                partition: {format: int32, type: integer}
                                readOnly: {type: boolean}
                                volumeID: {type: string}
                              required: [volumeID]
                              type: object
                            azureDisk:
                              properties:
                                cachingMode: {type: string}
                                diskName: {type: string}
                                diskURI: {type: string}
                                fsType: {default: ext4, type: string}
                                kind: {type: string}
                                readOnly: {default: false, type: boolean}
                              required: [diskName, diskURI]
                              type: object
                            azureFile:
                              properties:
                                readOnly: {type: boolean}
                                secretName: {type: string}
                                shareName: {type: string}
                              required: [secretName, shareName]
                              type: object
                            cephfs:
                              properties:
                                monitors:
                                  items: {type: string}
                                  type: array
                                path: {type: string}
                                readOnly: {type: boolean}
                                secretFile: {type: string}
                                secretRef:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                user: {type: string}
                              required: [monitors]
                              type: object
                            cinder:
                              properties:
                                fsType: {type: string}
                                readOnly: {type: boolean}
                                secretRef:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                volumeID: {type: string}
                              required: [volumeID]
                              type: object
                            configMap:
                              properties:
                                defaultMode: {format: int32, type: integer}
                                defaultUser: {format: int64, type: integer}
                                items:
                                  items:
                                    properties:
                                      key: {type: string}
                                      mode: {format: int32, type: integer}
                                      path: {type: string}
                                      user: {format: int64, type: integer}
                                    required: [key, path]
                                    type: object
                                  type: array
                                name: {default: '', type: string}
                                optional: {type: boolean}
                              type: object
                              x-kubernetes-map-type: atomic
                            csi:
                              properties:
                                driver: {type: string}
                                fsType: {type: string}
                                nodePublishSecretRef:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                readOnly: {type: boolean}
                                volumeAttributes:
                                  additionalProperties: {type: string}
                                  type: object
                              required: [driver]
                              type: object
                            downwardAPI:
                              properties:
                                defaultMode: {format: int32, type: integer}
                                defaultUser: {format: int64, type: integer}
                                items:
                                  items:
                                    properties:
                                      fieldRef:
                                        properties:
                                          apiVersion: {type: string}
                                          fieldPath: {type: string}
                                        required: [fieldPath]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      mode: {format: int32, type: integer}
                                      path: {type: string}
                                      resourceFieldRef:
                                        properties:
                                          containerName: {type: string}
                                          divisor:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          resource: {type: string}
                                        required: [resource]
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      user: {format: int64, type: integer}
                                    required: [path]
                                    type: object
                                  type: array
                              type: object
                            emptyDir:
                              properties:
                                medium: {type: string}
                                mode: {format: int32, type: integer}
                                sizeLimit:
                                  anyOf:
                                  - {type: integer}
                                  - {type: string}
                                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                  x-kubernetes-int-or-string: true
                              type: object
                            ephemeral:
                              properties:
                                volumeClaimTemplate:
                                  properties:
                                    metadata:
                                      properties:
                                        annotations:
                                          additionalProperties: {type: string}
                                          type: object
                                        finalizers:
                                          items: {type: string}
                                          type: array
                                        labels:
                                          additionalProperties: {type: string}
                                          type: object
                                        name: {type: string}
                                        namespace: {type: string}
                                      type: object
                                    spec:
                                      properties:
                                        accessModes:
                                          items: {type: string}
                                          type: array
                                        dataSource:
                                          properties:
                                            apiGroup: {type: string}
                                            kind: {type: string}
                                            name: {type: string}
                                          required: [kind, name]
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        dataSourceRef:
                                          properties:
                                            apiGroup: {type: string}
                                            kind: {type: string}
                                            name: {type: string}
                                            namespace: {type: string}
                                          required: [kind, name]
                                          type: object
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                anyOf:
                                                - {type: integer}
                                                - {type: string}
                                                pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        selector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key: {type: string}
                                                  operator: {type: string}
                                                  values:
                                                    items: {type: string}
                                                    type: array
                                                required: [key, operator]
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties: {type: string}
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        storageClassName: {type: string}
                                        volumeAttributesClassName: {type: string}
                                        volumeMode: {type: string}
                                        volumeName: {type: string}
                                      type: object
                                  required: [spec]
                                  type: object
                              type: object
                            fc:
                              properties:
                                fsType: {type: string}
                                lun: {format: int32, type: integer}
                                readOnly: {type: boolean}
                                targetWWNs:
                                  items: {type: string}
                                  type: array
                                wwids:
                                  items: {type: string}
                                  type: array
                              type: object
                            flexVolume:
                              properties:
                                driver: {type: string}
                                fsType: {type: string}
                                options:
                                  additionalProperties: {type: string}
                                  type: object
                                readOnly: {type: boolean}
                                secretRef:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                              required: [driver]
                              type: object
                            flocker:
                              properties:
                                datasetName: {type: string}
                                datasetUUID: {type: string}
                              type: object
                            gcePersistentDisk:
                              properties:
                                fsType: {type: string}
                                partition: {format: int32, type: integer}
                                pdName: {type: string}
                                readOnly: {type: boolean}
                              required: [pdName]
                              type: object
                            gitRepo:
                              properties:
                                directory: {type: string}
                                repository: {type: string}
                                revision: {type: string}
                              required: [repository]
                              type: object
                            glusterfs:
                              properties:
                                endpoints: {type: string}
                                path: {type: string}
                                readOnly: {type: boolean}
                              required: [endpoints, path]
                              type: object
                            hostPath:
                              properties:
                                path: {type: string}
                                type: {type: string}
                              required: [path]
                              type: object
                            image:
                              properties:
                                pullPolicy: {type: string}
                                reference: {type: string}
                              type: object
                            iscsi:
                              properties:
                                chapAuthDiscovery: {type: boolean}
                                chapAuthSession: {type: boolean}
                                fsType: {type: string}
                                initiatorName: {type: string}
                                iqn: {type: string}
                                iscsiInterface: {default: default, type: string}
                                lun: {format: int32, type: integer}
                                portals:
                                  items: {type: string}
                                  type: array
                                readOnly: {type: boolean}
                                secretRef:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                targetPortal: {type: string}
                              required: [targetPortal, iqn, lun]
                              type: object
                            name: {type: string}
                            nfs:
                              properties:
                                path: {type: string}
                                readOnly: {type: boolean}
                                server: {type: string}
                              required: [server, path]
                              type: object
                            persistentVolumeClaim:
                              properties:
                                claimName: {type: string}
                                readOnly: {type: boolean}
                              required: [claimName]
                              type: object
                            photonPersistentDisk:
                              properties:
                                fsType: {type: string}
                                pdID: {type: string}
                              required: [pdID]
                              type: object
                            portworxVolume:
                              properties:
                                fsType: {type: string}
                                readOnly: {type: boolean}
                                volumeID: {type: string}
                              required: [volumeID]
                              type: object
                            projected:
                              properties:
                                defaultMode: {format: int32, type: integer}
                                defaultUser: {format: int64, type: integer}
                                sources:
                                  items:
                                    properties:
                                      clusterTrustBundle:
                                        properties:
                                          labelSelector:
                                            properties:
                                              matchExpressions:
                                                items:
                                                  properties:
                                                    key: {type: string}
                                                    operator: {type: string}
                                                    values:
                                                      items: {type: string}
                                                      type: array
                                                  required: [key, operator]
                                                  type: object
                                                type: array
                                              matchLabels:
                                                additionalProperties: {type: string}
                                                type: object
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          name: {type: string}
                                          optional: {type: boolean}
                                          path: {type: string}
                                          signerName: {type: string}
                                          user: {format: int64, type: integer}
                                        required: [path]
                                        type: object
                                      configMap:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key: {type: string}
                                                mode: {format: int32, type: integer}
                                                path: {type: string}
                                                user: {format: int64, type: integer}
                                              required: [key, path]
                                              type: object
                                            type: array
                                          name: {default: '', type: string}
                                          optional: {type: boolean}
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      downwardAPI:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                fieldRef:
                                                  properties:
                                                    apiVersion: {type: string}
                                                    fieldPath: {type: string}
                                                  required: [fieldPath]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                mode: {format: int32, type: integer}
                                                path: {type: string}
                                                resourceFieldRef:
                                                  properties:
                                                    containerName: {type: string}
                                                    divisor:
                                                      anyOf:
                                                      - {type: integer}
                                                      - {type: string}
                                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                                      x-kubernetes-int-or-string: true
                                                    resource: {type: string}
                                                  required: [resource]
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                user: {format: int64, type: integer}
                                              required: [path]
                                              type: object
                                            type: array
                                        type: object
                                      podCertificate:
                                        properties:
                                          certificateChainPath: {type: string}
                                          credentialBundlePath: {type: string}
                                          keyPath: {type: string}
                                          keyType: {type: string}
                                          maxExpirationSeconds: {format: int32, type: integer}
                                          signerName: {type: string}
                                          user: {format: int64, type: integer}
                                          userAnnotations:
                                            additionalProperties: {type: string}
                                            type: object
                                        required: [signerName, keyType]
                                        type: object
                                      secret:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key: {type: string}
                                                mode: {format: int32, type: integer}
                                                path: {type: string}
                                                user: {format: int64, type: integer}
                                              required: [key, path]
                                              type: object
                                            type: array
                                          name: {default: '', type: string}
                                          optional: {type: boolean}
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      serviceAccountToken:
                                        properties:
                                          audience: {type: string}
                                          expirationSeconds: {format: int64, type: integer}
                                          path: {type: string}
                                          user: {format: int64, type: integer}
                                        required: [path]
                                        type: object
                                    type: object
                                  type: array
                              type: object
                            quobyte:
                              properties:
                                group: {type: string}
                                readOnly: {type: boolean}
                                registry: {type: string}
                                tenant: {type: string}
                                user: {type: string}
                                volume: {type: string}
                              required: [registry, volume]
                              type: object
                            rbd:
                              properties:
                                fsType: {type: string}
                                image: {type: string}
                                keyring: {default: /etc/ceph/keyring, type: string}
                                monitors:
                                  items: {type: string}
                                  type: array
                                pool: {default: rbd, type: string}
                                readOnly: {type: boolean}
                                secretRef:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                user: {default: admin, type: string}
                              required: [monitors, image]
                              type: object
                            scaleIO:
                              properties:
                                fsType: {default: xfs, type: string}
                                gateway: {type: string}
                                protectionDomain: {type: string}
                                readOnly: {type: boolean}
                                secretRef:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                sslEnabled: {type: boolean}
                                storageMode: {default: ThinProvisioned, type: string}
                                storagePool: {type: string}
                                system: {type: string}
                                volumeName: {type: string}
                              required: [gateway, system, secretRef]
                              type: object
                            secret:
                              properties:
                                defaultMode: {format: int32, type: integer}
                                defaultUser: {format: int64, type: integer}
                                items:
                                  items:
                                    properties:
                                      key: {type: string}
                                      mode: {format: int32, type: integer}
                                      path: {type: string}
                                      user: {format: int64, type: integer}
                                    required: [key, path]
                                    type: object
                                  type: array
                                optional: {type: boolean}
                                secretName: {type: string}
                              type: object
                            storageos:
                              properties:
                                fsType: {type: string}
                                readOnly: {type: boolean}
                                secretRef:
                                  properties:
                                    name: {default: '', type: string}
                                  type: object
                                  x-kubernetes-map-type: atomic
                                volumeName: {type: string}
                                volumeNamespace: {type: string}
                              type: object
                            vsphereVolume:
                              properties:
                                fsType: {type: string}
                                storagePolicyID: {type: string}
                                storagePolicyName: {type: string}
                                volumePath: {type: string}
                              required: [volumePath]
                              type: object
                          required: [name]
                          type: object
                        type: array
                        x-kubernetes-list-map-keys: [name]
                        x-kubernetes-list-type: map
                    required: [containers]
                    type: object
                type: object
              suspend: {description: Stops the job and deletes its cluster while true. Resuming runs the job from the start. Needs shutdownAfterJobFinishes., type: boolean}
              ttlSecondsAfterFinished: {default: 0, description: How long that deletion waits. Needs shutdownAfterJobFinishes., format: int32, type: integer}
            type: object
          status:
            default: {observedGeneration: 0}
            description: The job as the operator last saw it.
            properties:
              conditions:
                description: Accepted, UpToDate, and at the end Complete or Failed.
                items:
                  properties:
                    lastTransitionTime: {description: When status last changed., format: date-time, type: string}
                    message: {description: 'The cause, as human-readable text. May be empty.', maxLength: 32768, type: string}
                    observedGeneration: {description: The generation that this condition describes., format: int64, minimum: 0, type: integer}
                    reason: {description: 'The cause, as one machine-readable word.', maxLength: 1024, minLength: 1, type: string}
                    status:
                      description: Whether the condition is true.
                      enum: ['True', 'False', Unknown]
                      type: string
                    type: {description: What the condition is about., maxLength: 316, type: string}
                  required: [lastTransitionTime, message, reason, status, type]
                  type: object
                type: array
                x-kubernetes-list-map-keys: [type]
                x-kubernetes-list-type: map
              dashboardURL: {description: The host and port of that cluster's dashboard., type: string}
              endTime: {description: When the RayJob became Complete or Failed., format: date-time, type: string}
              failed: {default: 0, description: The number of failed attempts., format: int32, type: integer}
              jobDeploymentStatus: {description: 'Initializing, Waiting, Running, Suspending, Suspended, Retrying, Complete, Failed or ValidationFailed.', type: string}
              jobId: {description: This attempt's submission ID., type: string}
              jobStatus: {description: 'Ray''s status of the job, as last seen, such as SUCCEEDED.', type: string}
              jobStatusCheckFailureStartTime: {description: Since when Ray has not answered about the job., format: date-time, type: string}
              message: {description: 'What the RayJob waits for, or why it ended.', type: string}
              observedGeneration: {description: The generation that this status describes., format: int64, type: integer}
              previousAttempts:
                description: The last five attempts that failed and were retried, oldest first.
                items:
                  properties:
                    attempt: {description: 'Its number, from 1. A suspended attempt is not counted.', format: int32, type: integer}
                    endTime: {description: When it failed., format: date-time, type: string}
                    message: {description: 'Why it failed, with the job''s last lines.', type: string}
                    rayClusterName: {description: Its RayCluster., type: string}
                    reason: {description: 'Disrupted if a Pod was evicted or lost, and otherwise its status.reason.', type: string}
                    startTime: {description: When it began., format: date-time, type: string}
                  type: object
                type: array
              rayClusterName: {description: This attempt's RayCluster., type: string}
              rayClusterStatus:
                description: A copy of the cluster's status, which may lag.
                properties:
                  availableWorkerReplicas: {description: Worker Pods that are running., format: int32, type: integer}
                  conditions:
                    description: Current health. Start with Accepted, Ready and UpToDate.
                    items:
                      properties:
                        lastTransitionTime: {description: When status last changed., format: date-time, type: string}
                        message: {description: 'The cause, as human-readable text. May be empty.', maxLength: 32768, type: string}
                        observedGeneration: {description: The generation that this condition describes., format: int64, minimum: 0, type: integer}
                        reason: {description: 'The cause, as one machine-readable word.', maxLength: 1024, minLength: 1, type: string}
                        status:
                          description: Whether the condition is true.
                          enum: ['True', 'False', Unknown]
                          type: string
                        type: {description: What the condition is about., maxLength: 316, type: string}
                      required: [lastTransitionTime, message, reason, status, type]
                      type: object
                    type: array
                    x-kubernetes-list-map-keys: [type]
                    x-kubernetes-list-type: map
                  desiredCPU:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    description: CPU that the desired Pods request.
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    x-kubernetes-int-or-string: true
                  desiredGPU:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    description: GPUs that the desired Pods request.
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    x-kubernetes-int-or-string: true
                  desiredMemory:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    description: Memory that the desired Pods request.
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    x-kubernetes-int-or-string: true
                  desiredTPU:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    description: TPUs that the desired Pods request.
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    x-kubernetes-int-or-string: true
                  desiredWorkerReplicas: {description: The desired number of worker Pods., format: int32, type: integer}
                  endpoints:
                    additionalProperties: {type: string}
                    description: 'The head Service''s ports by name: the node port if there is one, otherwise the target port.'
                    type: object
                  head:
                    description: Where to find the head.
                    properties:
                      podIP: {description: The head Pod's address., type: string}
                      podName: {description: The head Pod's name., type: string}
                      serviceIP: {description: 'The head Service''s address, or the Pod''s if the Service is headless.', type: string}
                      serviceName: {description: The head Service's name., type: string}
                    type: object
                  lastUpdateTime: {description: When this status was written., format: date-time, nullable: true, type: string}
                  maxWorkerReplicas: {description: The number of worker Pods with every group at maxReplicas., format: int32, type: integer}
                  minWorkerReplicas: {description: The number of worker Pods with every group at minReplicas., format: int32, type: integer}
                  observedGeneration: {description: The generation that this status describes., format: int64, type: integer}
                  readyWorkerReplicas: {description: Worker Pods that are running and ready., format: int32, type: integer}
                  reason: {description: 'Not used: conditions give the reasons.', type: string}
                  state: {description: 'ready or suspended. Deprecated: use conditions.', type: string}
                  stateTransitionTimes:
                    additionalProperties: {format: date-time, type: string}
                    description: When each state was last entered.
                    type: object
                type: object
              rayJobInfo:
                description: The job's times by Ray's clock.
                properties:
                  endTime: {description: When the job ended., format: date-time, type: string}
                  startTime: {description: When Ray accepted the job., format: date-time, type: string}
                type: object
              reason: {description: 'Why the attempt failed, as one word for programs.', type: string}
              startTime: {description: When this attempt began., format: date-time, type: string}
              succeeded: {default: 0, description: 1 once the job has succeeded., format: int32, type: integer}
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - {jsonPath: .status.jobStatus, name: job status, type: string}
    - {jsonPath: .status.jobDeploymentStatus, name: deployment status, type: string}
    - {jsonPath: .status.rayClusterName, name: ray cluster name, type: string}
    - {jsonPath: .status.startTime, name: start time, type: string}
    - {jsonPath: .status.endTime, name: end time, type: string}
    - {jsonPath: .metadata.creationTimestamp, name: age, type: date}
    - {jsonPath: .status.reason, name: reason, priority: 1, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="UpToDate")].status', name: up-to-date, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="UpToDate")].reason', name: up-to-date reason, priority: 1, type: string}
    - {jsonPath: '.status.conditions[?(@.type=="Accepted")].reason', name: spec, priority: 1, type: string}
    deprecated: true
    deprecationWarning: 'ray.io/v1alpha1 is deprecated: write ray.io/v1'
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            properties:
              activeDeadlineSeconds: {format: int32, type: integer}
              backoffLimit: {format: int32, type: integer}
              clusterSelector:
                additionalProperties: {type: string}
                type: object
              deletionStrategy:
                properties:
                  deletionRules:
                    items:
                      properties:
                        condition:
                          properties:
                            jobDeploymentStatus: {type: string}
                            jobStatus: {type: string}
                            ttlSeconds: {format: int32, type: integer}
                          type: object
                        policy: {type: string}
                      type: object
                    type: array
                  onFailure:
                    properties:
                      policy: {type: string}
                    type: object
                  onSuccess:
                    properties:
                      policy: {type: string}
                    type: object
                type: object
              entrypoint: {type: string}
              entrypointNumCpus: {type: number}
              entrypointNumGpus: {type: number}
              entrypointResources: {type: string}
              jobId: {type: string}
              managedBy: {type: string}
              metadata:
                additionalProperties: {type: string}
                type: object
              preRunningDeadlineSeconds: {format: int32, type: integer}
              rayClusterSpec:
                properties:
                  authOptions:
                    properties:
                      enableK8sTokenAuth: {type: boolean}
                      mode: {type: string}
                      secretName: {type: string}
                    type: object
                  autoscalerOptions:
                    properties:
                      args:
                        items: {type: string}
                        type: array
                      command:
                        items: {type: string}
                        type: array
                      env:
                        items:
                          properties:
                            name: {type: string}
                            value: {type: string}
                            valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                          type: object
                        type: array
                      envFrom:
                        items:
                          properties:
                            configMapRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            prefix: {type: string}
                            secretRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                          type: object
                        type: array
                      idleTimeoutSeconds: {format: int32, type: integer}
                      image: {type: string}
                      imagePullPolicy: {type: string}
                      resources:
                        properties:
                          claims:
                            items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            type: array
                          limits:
                            additionalProperties:
                              anyOf:
                              - {type: integer}
                              - {type: string}
                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - {type: integer}
                              - {type: string}
                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      securityContext:
                        properties:
                          allowPrivilegeEscalation: {type: boolean}
                          appArmorProfile: {type: object, x-kubernetes-preserve-unknown-fields: true}
                          capabilities: {type: object, x-kubernetes-preserve-unknown-fields: true}
                          privileged: {type: boolean}
                          procMount: {type: string}
                          readOnlyRootFilesystem: {type: boolean}
                          runAsGroup: {format: int64, type: integer}
                          runAsNonRoot: {type: boolean}
                          runAsUser: {format: int64, type: integer}
                          seLinuxOptions: {type: object, x-kubernetes-preserve-unknown-fields: true}
                          seccompProfile: {type: object, x-kubernetes-preserve-unknown-fields: true}
                          windowsOptions: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: object
                      upscalingMode: {type: string}
                      version: {type: string}
                      volumeMounts:
                        items:
                          properties:
                            bindMountOptions:
                              items: {type: string}
                              type: array
                            mountPath: {type: string}
                            mountPropagation: {type: string}
                            name: {type: string}
                            readOnly: {type: boolean}
                            recursiveReadOnly: {type: string}
                            subPath: {type: string}
                            subPathExpr: {type: string}
                          type: object
                        type: array
                    type: object
                  enableInTreeAutoscaling: {type: boolean}
                  gcsFaultToleranceOptions:
                    properties:
                      activePassiveHeadOptions:
                        properties:
                          enabled: {type: boolean}
                          leaseDurationSeconds: {format: int32, type: integer}
                          renewDeadlineSeconds: {format: int32, type: integer}
                          retryPeriodSeconds: {format: int32, type: integer}
                        type: object
                      backend: {type: string}
                      externalStorageNamespace: {type: string}
                      redisAddress: {type: string}
                      redisPassword:
                        properties:
                          value: {type: string}
                          valueFrom:
                            properties:
                              configMapKeyRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              fieldRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              fileKeyRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              resourceFieldRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              secretKeyRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            type: object
                        type: object
                      redisUsername:
                        properties:
                          value: {type: string}
                          valueFrom:
                            properties:
                              configMapKeyRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              fieldRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              fileKeyRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              resourceFieldRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              secretKeyRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            type: object
                        type: object
                      storage:
                        properties:
                          accessModes:
                            items: {type: string}
                            type: array
                          claimName: {type: string}
                          deletionPolicy: {type: string}
                          size:
                            anyOf:
                            - {type: integer}
                            - {type: string}
                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                            x-kubernetes-int-or-string: true
                          storageClassName: {type: string}
                          subPath: {type: string}
                        type: object
                    type: object
                  headGroupSpec:
                    properties:
                      enableIngress: {type: boolean}
                      headService:
                        properties:
                          apiVersion: {type: string}
                          kind: {type: string}
                          metadata:
                            properties:
                              annotations:
                                additionalProperties: {type: string}
                                type: object
                              finalizers:
                                items: {type: string}
                                type: array
                              labels:
                                additionalProperties: {type: string}
                                type: object
                              name: {type: string}
                              namespace: {type: string}
                            type: object
                          spec:
                            properties:
                              allocateLoadBalancerNodePorts: {type: boolean}
                              clusterIP: {type: string}
                              clusterIPs:
                                items: {type: string}
                                type: array
                              externalIPs:
                                items: {type: string}
                                type: array
                              externalName: {type: string}
                              externalTrafficPolicy: {type: string}
                              healthCheckNodePort: {format: int32, type: integer}
                              internalTrafficPolicy: {type: string}
                              ipFamilies:
                                items: {type: string}
                                type: array
                              ipFamilyPolicy: {type: string}
                              loadBalancerClass: {type: string}
                              loadBalancerIP: {type: string}
                              loadBalancerSourceRanges:
                                items: {type: string}
                                type: array
                              ports:
                                items:
                                  properties:
                                    appProtocol: {type: string}
                                    name: {type: string}
                                    nodePort: {format: int32, type: integer}
                                    port: {format: int32, type: integer}
                                    protocol: {type: string}
                                    targetPort:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      x-kubernetes-int-or-string: true
                                  type: object
                                type: array
                              publishNotReadyAddresses: {type: boolean}
                              selector:
                                additionalProperties: {type: string}
                                type: object
                              sessionAffinity: {type: string}
                              sessionAffinityConfig: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              trafficDistribution: {type: string}
                              type: {type: string}
                            type: object
                          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: object
                      ingressOptions:
                        properties:
                          host: {type: string}
                          path: {type: string}
                          pathType: {type: string}
                          tls:
                            items:
                              properties:
                                hosts:
                                  items: {type: string}
                                  type: array
                                secretName: {type: string}
                              type: object
                            type: array
                        type: object
                      labels:
                        additionalProperties: {type: string}
                        type: object
                      rayStartParams:
                        additionalProperties: {type: string}
                        type: object
                      resources:
                        additionalProperties: {type: string}
                        type: object
                      serviceType: {type: string}
                      template:
                        properties:
                          metadata:
                            properties:
                              annotations:
                                additionalProperties: {type: string}
                                type: object
                              finalizers:
                                items: {type: string}
                                type: array
                              labels:
                                additionalProperties: {type: string}
                                type: object
                              name: {type: string}
                              namespace: {type: string}
                            type: object
                          spec:
                            properties:
                              activeDeadlineSeconds: {format: int64, type: integer}
                              affinity: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              automountServiceAccountToken: {type: boolean}
                              containers:
                                items:
                                  properties:
                                    args:
                                      items: {type: string}
                                      type: array
                                    command:
                                      items: {type: string}
                                      type: array
                                    env:
                                      items:
                                        properties:
                                          name: {type: string}
                                          value: {type: string}
                                          valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                        type: object
                                      type: array
                                    envFrom:
                                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      type: array
                                    image: {type: string}
                                    imagePullPolicy: {type: string}
                                    lifecycle: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                    livenessProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                    name: {type: string}
                                    ports:
                                      items:
                                        properties:
                                          containerPort: {format: int32, type: integer}
                                          hostIP: {type: string}
                                          hostPort: {format: int32, type: integer}
                                          name: {type: string}
                                          protocol: {type: string}
                                        type: object
                                      type: array
                                    readinessProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                    resizePolicy:
                                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      type: array
                                    resources:
                                      properties:
                                        claims:
                                          items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                          type: array
                                        limits:
                                          additionalProperties:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                        requests:
                                          additionalProperties:
                                            anyOf:
                                            - {type: integer}
                                            - {type: string}
                                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                      type: object
                                    restartPolicy: {type: string}
                                    restartPolicyRules:
                                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      type: array
                                    securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                    startupProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                    stdin: {type: boolean}
                                    stdinOnce: {type: boolean}
                                    terminationMessagePath: {type: string}
                                    terminationMessagePolicy: {type: string}
                                    tty: {type: boolean}
                                    volumeDevices:
                                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      type: array
                                    volumeMounts:
                                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      type: array
                                    workingDir: {type: string}
                                  type: object
                                type: array
                              dnsConfig: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              dnsPolicy: {type: string}
                              enableServiceLinks: {type: boolean}
                              ephemeralContainers:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              evictionResponders:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              hostAliases:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              hostIPC: {type: boolean}
                              hostNetwork: {type: boolean}
                              hostPID: {type: boolean}
                              hostUsers: {type: boolean}
                              hostname: {type: string}
                              hostnameOverride: {type: string}
                              imagePullSecrets:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              initContainers:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              nodeName: {type: string}
                              nodeSelector:
                                additionalProperties: {type: string}
                                type: object
                              os: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              overhead:
                                additionalProperties:
                                  anyOf:
                                  - {type: integer}
                                  - {type: string}
                                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                  x-kubernetes-int-or-string: true
                                type: object
                              preemptionPolicy: {type: string}
                              priority: {format: int32, type: integer}
                              priorityClassName: {type: string}
                              readinessGates:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              resourceClaims:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              resources:
                                properties:
                                  claims:
                                    items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                    type: array
                                  limits:
                                    additionalProperties:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                      x-kubernetes-int-or-string: true
                                    type: object
                                  requests:
                                    additionalProperties:
                                      anyOf:
                                      - {type: integer}
                                      - {type: string}
                                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                      x-kubernetes-int-or-string: true
                                    type: object
                                type: object
                              restartPolicy: {type: string}
                              runtimeClassName: {type: string}
                              schedulerName: {type: string}
                              schedulingGates:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              schedulingGroup: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              serviceAccount: {type: string}
                              serviceAccountName: {type: string}
                              setHostnameAsFQDN: {type: boolean}
                              shareProcessNamespace: {type: boolean}
                              subdomain: {type: string}
                              terminationGracePeriodSeconds: {format: int64, type: integer}
                              tolerations:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              topologySpreadConstraints:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              volumes:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                            type: object
                        type: object
                    type: object
                  headServiceAnnotations:
                    additionalProperties: {type: string}
                    type: object
                  headServiceCustomLabels:
                    additionalProperties: {type: string}
                    type: object
                  historyServerOptions:
                    properties:
                      collectorOptions:
                        properties:
                          env:
                            items:
                              properties:
                                name: {type: string}
                                value: {type: string}
                                valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              type: object
                            type: array
                          image: {type: string}
                          imagePullPolicy: {type: string}
                          resources:
                            properties:
                              claims:
                                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: array
                              limits:
                                additionalProperties:
                                  anyOf:
                                  - {type: integer}
                                  - {type: string}
                                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                  x-kubernetes-int-or-string: true
                                type: object
                              requests:
                                additionalProperties:
                                  anyOf:
                                  - {type: integer}
                                  - {type: string}
                                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                  x-kubernetes-int-or-string: true
                                type: object
                            type: object
                          securityContext:
                            properties:
                              allowPrivilegeEscalation: {type: boolean}
                              appArmorProfile: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              capabilities: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              privileged: {type: boolean}
                              procMount: {type: string}
                              readOnlyRootFilesystem: {type: boolean}
                              runAsGroup: {format: int64, type: integer}
                              runAsNonRoot: {type: boolean}
                              runAsUser: {format: int64, type: integer}
                              seLinuxOptions: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              seccompProfile: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              windowsOptions: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            type: object
                        type: object
                    type: object
                  idleSuspend: {type: boolean}
                  idleTerminationOptions:
                    properties:
                      policy: {type: string}
                      timeoutSeconds: {format: int32, type: integer}
                    type: object
                  managedBy: {type: string}
                  networkPolicy:
                    properties:
                      head:
                        properties:
                          egressRules:
                            items:
                              properties:
                                ports:
                                  items:
                                    properties:
                                      endPort: {format: int32, type: integer}
                                      port:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        x-kubernetes-int-or-string: true
                                      protocol: {type: string}
                                    type: object
                                  type: array
                                to:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                              type: object
                            type: array
                          ingressRules:
                            items:
                              properties:
                                from:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                ports:
                                  items:
                                    properties:
                                      endPort: {format: int32, type: integer}
                                      port:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        x-kubernetes-int-or-string: true
                                      protocol: {type: string}
                                    type: object
                                  type: array
                              type: object
                            type: array
                        type: object
                      mode: {type: string}
                      worker:
                        properties:
                          egressRules:
                            items:
                              properties:
                                ports:
                                  items:
                                    properties:
                                      endPort: {format: int32, type: integer}
                                      port:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        x-kubernetes-int-or-string: true
                                      protocol: {type: string}
                                    type: object
                                  type: array
                                to:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                              type: object
                            type: array
                          ingressRules:
                            items:
                              properties:
                                from:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                ports:
                                  items:
                                    properties:
                                      endPort: {format: int32, type: integer}
                                      port:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        x-kubernetes-int-or-string: true
                                      protocol: {type: string}
                                    type: object
                                  type: array
                              type: object
                            type: array
                        type: object
                      workerGroups:
                        items:
                          properties:
                            egressRules:
                              items:
                                properties:
                                  ports:
                                    items:
                                      properties:
                                        endPort: {format: int32, type: integer}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                        protocol: {type: string}
                                      type: object
                                    type: array
                                  to:
                                    items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                    type: array
                                type: object
                              type: array
                            groupName: {type: string}
                            ingressRules:
                              items:
                                properties:
                                  from:
                                    items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                    type: array
                                  ports:
                                    items:
                                      properties:
                                        endPort: {format: int32, type: integer}
                                        port:
                                          anyOf:
                                          - {type: integer}
                                          - {type: string}
                                          x-kubernetes-int-or-string: true
                                        protocol: {type: string}
                                      type: object
                                    type: array
                                type: object
                              type: array
                          type: object
                        type: array
                    type: object
                  rayVersion: {type: string}
                  suspend: {type: boolean}
                  tlsOptions:
                    properties:
                      enabled: {type: boolean}
                    type: object
                  upgradeStrategy:
                    properties:
                      type: {type: string}
                    type: object
                  workerGroupSpecs:
                    items:
                      properties:
                        groupName: {type: string}
                        idleTimeoutSeconds: {format: int32, type: integer}
                        labelRefs:
                          items:
                            properties:
                              name: {type: string}
                              valueFrom:
                                properties:
                                  nodeRef:
                                    properties:
                                      fieldPath: {type: string}
                                    type: object
                                type: object
                            type: object
                          type: array
                        labels:
                          additionalProperties: {type: string}
                          type: object
                        maxReplicas: {format: int32, type: integer}
                        minReplicas: {format: int32, type: integer}
                        numOfHosts: {format: int32, type: integer}
                        priority: {format: int32, type: integer}
                        rayStartParams:
                          additionalProperties: {type: string}
                          type: object
                        replicas: {format: int32, type: integer}
                        resources:
                          additionalProperties: {type: string}
                          type: object
                        scaleStrategy:
                          properties:
                            scaleGate:
                              items:
                                properties:
                                  type: {type: string}
                                type: object
                              type: array
                            workersToDelete:
                              items: {type: string}
                              type: array
                          type: object
                        suspend: {type: boolean}
                        template:
                          properties:
                            metadata:
                              properties:
                                annotations:
                                  additionalProperties: {type: string}
                                  type: object
                                finalizers:
                                  items: {type: string}
                                  type: array
                                labels:
                                  additionalProperties: {type: string}
                                  type: object
                                name: {type: string}
                                namespace: {type: string}
                              type: object
                            spec:
                              properties:
                                activeDeadlineSeconds: {format: int64, type: integer}
                                affinity: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                automountServiceAccountToken: {type: boolean}
                                containers:
                                  items:
                                    properties:
                                      args:
                                        items: {type: string}
                                        type: array
                                      command:
                                        items: {type: string}
                                        type: array
                                      env:
                                        items:
                                          properties:
                                            name: {type: string}
                                            value: {type: string}
                                            valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                          type: object
                                        type: array
                                      envFrom:
                                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                        type: array
                                      image: {type: string}
                                      imagePullPolicy: {type: string}
                                      lifecycle: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      livenessProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      name: {type: string}
                                      ports:
                                        items:
                                          properties:
                                            containerPort: {format: int32, type: integer}
                                            hostIP: {type: string}
                                            hostPort: {format: int32, type: integer}
                                            name: {type: string}
                                            protocol: {type: string}
                                          type: object
                                        type: array
                                      readinessProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      resizePolicy:
                                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                        type: array
                                      resources:
                                        properties:
                                          claims:
                                            items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                            type: array
                                          limits:
                                            additionalProperties:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                              x-kubernetes-int-or-string: true
                                            type: object
                                          requests:
                                            additionalProperties:
                                              anyOf:
                                              - {type: integer}
                                              - {type: string}
                                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                              x-kubernetes-int-or-string: true
                                            type: object
                                        type: object
                                      restartPolicy: {type: string}
                                      restartPolicyRules:
                                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                        type: array
                                      securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      startupProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      stdin: {type: boolean}
                                      stdinOnce: {type: boolean}
                                      terminationMessagePath: {type: string}
                                      terminationMessagePolicy: {type: string}
                                      tty: {type: boolean}
                                      volumeDevices:
                                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                        type: array
                                      volumeMounts:
                                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                        type: array
                                      workingDir: {type: string}
                                    type: object
                                  type: array
                                dnsConfig: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                dnsPolicy: {type: string}
                                enableServiceLinks: {type: boolean}
                                ephemeralContainers:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                evictionResponders:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                hostAliases:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                hostIPC: {type: boolean}
                                hostNetwork: {type: boolean}
                                hostPID: {type: boolean}
                                hostUsers: {type: boolean}
                                hostname: {type: string}
                                hostnameOverride: {type: string}
                                imagePullSecrets:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                initContainers:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                nodeName: {type: string}
                                nodeSelector:
                                  additionalProperties: {type: string}
                                  type: object
                                os: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                overhead:
                                  additionalProperties:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                                preemptionPolicy: {type: string}
                                priority: {format: int32, type: integer}
                                priorityClassName: {type: string}
                                readinessGates:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                resourceClaims:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                resources:
                                  properties:
                                    claims:
                                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      type: array
                                    limits:
                                      additionalProperties:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                        x-kubernetes-int-or-string: true
                                      type: object
                                    requests:
                                      additionalProperties:
                                        anyOf:
                                        - {type: integer}
                                        - {type: string}
                                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                        x-kubernetes-int-or-string: true
                                      type: object
                                  type: object
                                restartPolicy: {type: string}
                                runtimeClassName: {type: string}
                                schedulerName: {type: string}
                                schedulingGates:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                schedulingGroup: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                serviceAccount: {type: string}
                                serviceAccountName: {type: string}
                                setHostnameAsFQDN: {type: boolean}
                                shareProcessNamespace: {type: boolean}
                                subdomain: {type: string}
                                terminationGracePeriodSeconds: {format: int64, type: integer}
                                tolerations:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                topologySpreadConstraints:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                volumes:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                              type: object
                          type: object
                      type: object
                    type: array
                type: object
              runtimeEnvYAML: {type: string}
              shutdownAfterJobFinishes: {type: boolean}
              submissionMode: {type: string}
              submitterConfig:
                properties:
                  backoffLimit: {format: int32, type: integer}
                type: object
              submitterPodTemplate:
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties: {type: string}
                        type: object
                      finalizers:
                        items: {type: string}
                        type: array
                      labels:
                        additionalProperties: {type: string}
                        type: object
                      name: {type: string}
                      namespace: {type: string}
                    type: object
                  spec:
                    properties:
                      activeDeadlineSeconds: {format: int64, type: integer}
                      affinity: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      automountServiceAccountToken: {type: boolean}
                      containers:
                        items:
                          properties:
                            args:
                              items: {type: string}
                              type: array
                            command:
                              items: {type: string}
                              type: array
                            env:
                              items:
                                properties:
                                  name: {type: string}
                                  value: {type: string}
                                  valueFrom: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                type: object
                              type: array
                            envFrom:
                              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              type: array
                            image: {type: string}
                            imagePullPolicy: {type: string}
                            lifecycle: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            livenessProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            name: {type: string}
                            ports:
                              items:
                                properties:
                                  containerPort: {format: int32, type: integer}
                                  hostIP: {type: string}
                                  hostPort: {format: int32, type: integer}
                                  name: {type: string}
                                  protocol: {type: string}
                                type: object
                              type: array
                            readinessProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            resizePolicy:
                              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              type: array
                            resources:
                              properties:
                                claims:
                                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                  type: array
                                limits:
                                  additionalProperties:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                                requests:
                                  additionalProperties:
                                    anyOf:
                                    - {type: integer}
                                    - {type: string}
                                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                              type: object
                            restartPolicy: {type: string}
                            restartPolicyRules:
                              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              type: array
                            securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            startupProbe: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            stdin: {type: boolean}
                            stdinOnce: {type: boolean}
                            terminationMessagePath: {type: string}
                            terminationMessagePolicy: {type: string}
                            tty: {type: boolean}
                            volumeDevices:
                              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              type: array
                            volumeMounts:
                              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                              type: array
                            workingDir: {type: string}
                          type: object
                        type: array
                      dnsConfig: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      dnsPolicy: {type: string}
                      enableServiceLinks: {type: boolean}
                      ephemeralContainers:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      evictionResponders:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      hostAliases:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      hostIPC: {type: boolean}
                      hostNetwork: {type: boolean}
                      hostPID: {type: boolean}
                      hostUsers: {type: boolean}
                      hostname: {type: string}
                      hostnameOverride: {type: string}
                      imagePullSecrets:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      initContainers:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      nodeName: {type: string}
                      nodeSelector:
                        additionalProperties: {type: string}
                        type: object
                      os: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      overhead:
                        additionalProperties:
                          anyOf:
                          - {type: integer}
                          - {type: string}
                          pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                          x-kubernetes-int-or-string: true
                        type: object
                      preemptionPolicy: {type: string}
                      priority: {format: int32, type: integer}
                      priorityClassName: {type: string}
                      readinessGates:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      resourceClaims:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      resources:
                        properties:
                          claims:
                            items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                            type: array
                          limits:
                            additionalProperties:
                              anyOf:
                              - {type: integer}
                              - {type: string}
                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - {type: integer}
                              - {type: string}
                              pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      restartPolicy: {type: string}
                      runtimeClassName: {type: string}
                      schedulerName: {type: string}
                      schedulingGates:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      schedulingGroup: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      serviceAccount: {type: string}
                      serviceAccountName: {type: string}
                      setHostnameAsFQDN: {type: boolean}
                      shareProcessNamespace: {type: boolean}
                      subdomain: {type: string}
                      terminationGracePeriodSeconds: {format: int64, type: integer}
                      tolerations:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      topologySpreadConstraints:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                      volumes:
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: array
                    type: object
                type: object
              suspend: {type: boolean}
              ttlSecondsAfterFinished: {format: int32, type: integer}
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime: {format: date-time, type: string}
                    message: {type: string}
                    observedGeneration: {format: int64, type: integer}
                    reason: {type: string}
                    status: {type: string}
                    type: {type: string}
                  type: object
                type: array
              dashboardURL: {type: string}
              endTime: {format: date-time, type: string}
              failed: {format: int32, type: integer}
              jobDeploymentStatus: {type: string}
              jobId: {type: string}
              jobStatus: {type: string}
              jobStatusCheckFailureStartTime: {format: date-time, type: string}
              message: {type: string}
              observedGeneration: {format: int64, type: integer}
              previousAttempts:
                items:
                  properties:
                    attempt: {format: int32, type: integer}
                    endTime: {format: date-time, type: string}
                    message: {type: string}
                    rayClusterName: {type: string}
                    reason: {type: string}
                    startTime: {format: date-time, type: string}
                  type: object
                type: array
              rayClusterName: {type: string}
              rayClusterStatus:
                properties:
                  availableWorkerReplicas: {format: int32, type: integer}
                  conditions:
                    items:
                      properties:
                        lastTransitionTime: {format: date-time, type: string}
                        message: {type: string}
                        observedGeneration: {format: int64, type: integer}
                        reason: {type: string}
                        status: {type: string}
                        type: {type: string}
                      type: object
                    type: array
                  desiredCPU:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    x-kubernetes-int-or-string: true
                  desiredGPU:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    x-kubernetes-int-or-string: true
                  desiredMemory:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    x-kubernetes-int-or-string: true
                  desiredTPU:
                    anyOf:
                    - {type: integer}
                    - {type: string}
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$
                    x-kubernetes-int-or-string: true
                  desiredWorkerReplicas: {format: int32, type: integer}
                  endpoints:
                    additionalProperties: {type: string}
                    type: object
                  head:
                    properties:
                      podIP: {type: string}
                      podName: {type: string}
                      serviceIP: {type: string}
                      serviceName: {type: string}
                    type: object
                  lastUpdateTime: {format: date-time, nullable: true, type: string}
                  maxWorkerReplicas: {format: int32, type: integer}
                  minWorkerReplicas: {format: int32, type: integer}
                  observedGeneration: {format: int64, type: integer}
                  readyWorkerReplicas: {format: int32, type: integer}
                  reason: {type: string}
                  state: {type: string}
                  stateTransitionTimes:
                    additionalProperties: {format: date-time, type: string}
                    type: object
                type: object
              rayJobInfo:
                properties:
                  endTime: {format: date-time, type: string}
                  startTime: {format: date-time, type: string}
                type: object
              reason: {type: string}
              startTime: {format: date-time, type: string}
              succeeded: {format: int32, type: integer}
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
