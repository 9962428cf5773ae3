# A patch for Argo CD's ConfigMap. The same script judges RayClusters, RayServices, RayJobs and RayCronJobs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.ray.io_RayCluster: &script |
    local status, spec, conditions = obj.status or {}, obj.spec or {}, {}
    for _, each in ipairs(status.conditions or {}) do conditions[each.type] = each end
    local function is(kind, value) return conditions[kind] ~= nil and conditions[kind].status == value end
    local function reason(kind) return (conditions[kind] or {}).reason end
    local function health(verdict, kind)
      local condition = conditions[kind] or {}
      return {status = verdict, message = condition.message or condition.reason or status.message}
    end
    -- Reconciling and Stalled leave out what Ray said. The condition that they sum up has it.
    local function source(kind) return reason(kind) == reason("UpToDate") and "UpToDate" or kind end

    -- Under KubeRay's CRDs, a RayJob has no conditions, and a RayCronJob has next to no status.
    local state = status.jobDeploymentStatus
    if obj.kind == "RayCronJob" and status.observedGeneration == nil then
      return health(spec.suspend and "Suspended" or "Healthy")
    end
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen this spec yet"}
    end
    if is("Accepted", "False") or state == "ValidationFailed" then return health("Degraded", "Accepted") end
    if state == "Failed" or is("Failed", "True") then return health("Degraded", "Failed") end
    if is("Stalled", "True") then return health("Degraded", source("Stalled")) end
    if state == "Complete" then return health(status.jobStatus == "STOPPED" and "Degraded" or "Healthy", "Complete") end
    if spec.suspend or is("RayClusterSuspended", "True") then return {status = "Suspended"} end
    if reason("UpToDate") == "Suspending" and (spec.rayClusterConfig or {}).suspend then
      return health("Suspended", "UpToDate")
    end

    -- An outage may pass, so it stalls nothing. But it is no progress either.
    if reason("Ready") == "ZeroServeEndpoints" then return health("Degraded", "Ready") end
    if reason("UpToDate") == "ApplicationUnhealthy" then return health("Degraded", "UpToDate") end
    if reason("UpToDate") == "NoReplicas" then return health("Degraded", "UpToDate") end
    if is("Reconciling", "True") then return health("Progressing", source("Reconciling")) end
    if obj.kind == "RayJob" then return {status = "Progressing", message = "The job has not ended"} end
    return health("Healthy", is("UpToDate", "False") and "UpToDate" or "Ready")
  resource.customizations.health.ray.io_RayService: *script
  resource.customizations.health.ray.io_RayJob: *script
  resource.customizations.health.ray.io_RayCronJob: *script
