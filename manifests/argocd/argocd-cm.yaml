# Health checks for every splitkey kind, typed ones included. Merge this into Argo CD's own ConfigMap:
#   kubectl -n argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
# Only this key takes wildcards, and a patch replaces it whole: if you use it already, add these entries to yours.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations: |
    "splitkey.dev/*":
      health.lua: &health |
        -- Argo CD loads none of Lua's string and table libraries.
        local status = obj.status or {}
        local conditions = {}
        for _, condition in ipairs(status.conditions or {}) do
          conditions[condition.type] = condition
        end
        local function holds(name)
          return conditions[name] ~= nil and conditions[name].status == "True"
        end
        local function health(state, condition)
          return {status = state, message = condition.reason .. ": " .. (condition.message or "")}
        end

        local ready = conditions.Ready
        if ready == nil or status.observedGeneration ~= obj.metadata.generation then
          return {status = "Progressing", message = "splitkey has not reported on this generation yet"}
        end
        if holds("Suspended") or ready.reason == "Suspended" then
          return health("Suspended", conditions.Suspended or ready)
        end
        if ready.reason == "Paused" or ready.reason == "AwaitingApproval" then
          return health("Suspended", ready)
        end
        if holds("Drifted") then
          return health("Degraded", conditions.Drifted)
        end
        -- A revoked Enrollment is just as Git asks for it.
        if holds("Ready") or ready.reason == "NotApproved" then
          return health("Healthy", ready)
        end

        -- A device that may be switched off is done once the bucket holds its spec, unless it reports failure.
        local when = (obj.metadata.annotations or {})["splitkey.dev/healthy-when"]
        local silent = {NeverConfirmed = true, AwaitingWorker = true, ConfirmationOverdue = true}
        if (when == "Synced" or when == "Accepted") and holds("Synced") and silent[ready.reason] then
          return health("Healthy", ready)
        end
        -- Behind a gate that judges the whole ring, nothing that one device does or waits for holds the sync.
        local gated = {
          WorkerNotReady = true, WorkerFailed = true, InvalidStatus = true, StatusTooLarge = true,
          DependencyNotReady = true, NotEnrolled = true,
        }
        if when == "Accepted" and gated[ready.reason] then
          return health("Healthy", ready)
        end
        return health(holds("Stalled") and "Degraded" or "Progressing", ready)
    "records.splitkey.dev/*":
      health.lua: *health
