apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ray-operator
  namespace: ray-system
  labels:
    app.kubernetes.io/name: ray-operator
spec:
  groups:
    - name: ray-operator
      rules:
        - alert: RayOperatorDown
          expr: absent(ray_operator_controller_enabled) or max(leader_election_master_status{name="ray-operator-leader"}) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No ray-operator is leading, so no Ray resource is repaired or updated.
            runbook_url: docs/alerts.md#rayoperatordown
        - alert: RayOperatorReconcilesCrash
          expr: sum by (controller) (increase(controller_runtime_reconcile_panics_total{controller=~"ray.+"}[15m]) + increase(controller_runtime_reconcile_timeouts_total{controller=~"ray.+"}[15m])) > 0
          labels: {severity: warning}
          annotations:
            summary: Reconciles of the {{ $labels.controller }} controller have crashed or timed out.
            runbook_url: docs/alerts.md#rayoperatorreconcilescrash
    # Each rule takes the maximum over the replicas, so that a change of leader does not restart its `for`.
    - name: ray-resources
      rules:
        - alert: RayServiceDown
          # With an invalid spec, only the past shows that it has served. One that Kueue has evicted is Suspending.
          expr: >-
            max by (kind, namespace, name, reason) (
            ray_operator_condition{kind="RayService", type="Ready", reason=~"ZeroServeEndpoints|InitializingTimeout"}
            or ray_operator_condition{kind="RayService", type="Ready", reason="ValidationFailed"}
            and on (namespace, name) max_over_time(ray_operator_condition{kind="RayService", type="Ready", reason="NonZeroServeEndpoints"}[1d])
            ) == 0
            unless on (kind, namespace, name) ray_operator_condition{type="UpToDate", reason="Suspending"}
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: RayService {{ $labels.namespace }}/{{ $labels.name }} has no endpoint ({{ $labels.reason }}).
            runbook_url: docs/alerts.md#rayservicedown
        - alert: RayReleaseRolledBack
          expr: max by (namespace, name, application, errors, requests) (ray_operator_release_rolled_back)
          labels: {severity: warning}
          annotations:
            summary: A release of RayService {{ $labels.namespace }}/{{ $labels.name }} was rolled back, as {{ $labels.application }} answered {{ $labels.errors }} of {{ $labels.requests }} requests with 5xx.
            runbook_url: docs/alerts.md#rayreleaserolledback
        - alert: RayServiceHasNoReplicas
          expr: max by (kind, namespace, name) (ray_operator_condition{kind="RayService", type="UpToDate", reason="NoReplicas"}) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: An application of RayService {{ $labels.namespace }}/{{ $labels.name }} has no replica to answer its requests.
            runbook_url: docs/alerts.md#rayservicehasnoreplicas
        - alert: RayClusterNotReady
          # The reason is left out, since it can alternate while the cluster stays unready.
          expr: max by (kind, namespace, name) (ray_operator_condition{kind="RayCluster", type="Ready", reason=~"HeadNotReady|WorkersNotReady"}) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: RayCluster {{ $labels.namespace }}/{{ $labels.name }} has had unready Pods for 15 minutes.
            runbook_url: docs/alerts.md#rayclusternotready
        - alert: RaySpecNotAccepted
          expr: max by (kind, namespace, name, reason) (ray_operator_condition{type="Accepted"}) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The spec of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not accepted ({{ $labels.reason }}).
            runbook_url: docs/alerts.md#rayspecnotaccepted
        - alert: RayEditFailed
          expr: max by (kind, namespace, name, reason) (ray_operator_condition{type="UpToDate", reason!~"AwaitingAutoscaler|AwaitingPromotion|Deploying|Initializing|NotSubmitted|Recreating|Replacing|ReplacingHead|Retrying|Rolling|RollingBack|Scaling|Stopping|Suspending|Unpublishing|Updating|Upgrading|NoReplicas|NotAccepted|ReleaseRolledBack|AwaitingEdit|CleanUpSkipped|EditTooLate|NotApplied|OutdatedPods|QueueChanged|UpgradeDisabled"} unless ray_operator_condition{kind="RayJob", reason="RayUnreachable"}) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} cannot be brought to its spec ({{ $labels.reason }})."
            runbook_url: docs/alerts.md#rayeditfailed
        - alert: RayEditStalled
          # Suspending is left out: a RayService has that reason for as long as Kueue keeps it queued.
          expr: max by (kind, namespace, name) (ray_operator_condition{type="UpToDate", reason=~"AwaitingAutoscaler|AwaitingPromotion|Deploying|Initializing|NotSubmitted|Recreating|Replacing|ReplacingHead|Retrying|Rolling|RollingBack|Scaling|Stopping|Unpublishing|Updating|Upgrading"}) == 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: A change to {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has been in progress for 30 minutes.
            runbook_url: docs/alerts.md#rayeditstalled
        - alert: RayEditNotApplied
          expr: max by (kind, namespace, name, reason) (ray_operator_condition{type="UpToDate", reason=~"AwaitingEdit|CleanUpSkipped|EditTooLate|NotApplied|OutdatedPods|QueueChanged|UpgradeDisabled"}) == 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} runs, but not as its spec says ({{ $labels.reason }})."
            runbook_url: docs/alerts.md#rayeditnotapplied
        - alert: RayJobUnreachable
          expr: max by (kind, namespace, name) (ray_operator_condition{kind="RayJob", type="UpToDate", reason="RayUnreachable"}) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Ray has not answered about RayJob {{ $labels.namespace }}/{{ $labels.name }} for 5 minutes, so its end would go unseen.
            runbook_url: docs/alerts.md#rayjobunreachable
        - alert: RayJobFailed
          # A failed RayJob may be kept for good, so this fires only for its first hour.
          # If it has started since then, the failure of an hour ago was that of an earlier RayJob of its name.
          expr: >-
            max by (kind, namespace, name, reason) (ray_operator_condition{type="Failed"}) == 1
            unless on (kind, namespace, name) (
            max_over_time(ray_operator_condition{type="Failed"}[15m] offset 1h)
            unless on (kind, namespace, name) max_over_time(ray_operator_condition{kind="RayJob", type="UpToDate", reason=~"Initializing|NotSubmitted"}[75m])
            )
          labels: {severity: warning}
          annotations:
            summary: RayJob {{ $labels.namespace }}/{{ $labels.name }} has failed ({{ $labels.reason }}).
            runbook_url: docs/alerts.md#rayjobfailed
