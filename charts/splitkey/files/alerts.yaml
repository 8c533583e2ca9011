# The targets need the labels job="splitkey" and role, as the chart's ServiceMonitor sets them.
groups:
  - name: splitkey-processes
    rules:
      - alert: SplitkeyDown
        expr: absent(up{job="splitkey", role="operator"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No splitkey operator can be scraped.
          runbook: Read the Pod's events and logs. Workers keep their last specs, but no change reaches them.
      - alert: SplitkeyNoLeader
        expr: max by (role, shard) (splitkey_leader or 0 * up{job="splitkey"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} is doing its work.
          runbook: Ask its /readyz what it waits for, then check its Lease and its rights over it.
      - alert: SplitkeyReconcileErrors
        expr: sum by (role, reason) (rate(splitkey_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} keeps failing with {{ $labels.reason }}.
          runbook: Find that reason in `kubectl get splitkey -A`. The condition's message names the remedy.
      - alert: SplitkeyQueueBacklog
        expr: max by (role, queue) (splitkey_queue_depth) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} is not catching up with its {{ $labels.queue }} queue.
          runbook: Check the API server's latency and the container's CPU. If both are fine, add a shard.

  - name: splitkey-records
    rules:
      - alert: SplitkeySpaceDisconnected
        expr: max by (space) (splitkey_space_connected) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The Space {{ $labels.space }} cannot reach NATS.
          runbook: Its Ready condition gives the cause. Mend NATS or the Secret, and it reconnects by itself.
      - alert: SplitkeyRecordsStalled
        expr: sum by (space, kind) (splitkey_records{condition=~"stalled|conflict"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Records of {{ $labels.kind }} in {{ $labels.space }} need a person.
          runbook: Describe the Records that are not Ready. Their conditions name the remedy.
      - alert: SplitkeySpecUnconfirmed
        expr: max by (space) (splitkey_oldest_unconfirmed_spec_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: A spec in {{ $labels.space }} has waited over an hour for its worker.
          runbook: Find the Records that are Synced but not Ready, and check their workers' links and grants.
      - alert: SplitkeyWorkersOffline
        expr: sum by (space, kind) (splitkey_records_offline) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.kind }} in {{ $labels.space }} have stopped pinging.
          runbook: List them with `splitkey status --offline`, and check their power and their links to NATS.
      - alert: SplitkeyForeignWrite
        expr: sum by (outcome) (increase(splitkey_conflicts_total{outcome=~"halted|reverted"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A Record's key was written or held by something else, and the operator {{ $labels.outcome }}.
          runbook: A Warning Event names the Record and the revision. Stop the writer, then decide which value stays.
      - alert: SplitkeyDeletionsHeld
        expr: max by (space) (splitkey_deletions_held) > 0
        labels: {severity: warning}
        annotations:
          summary: The Space {{ $labels.space }} is holding back more deletions than its maxDeletions allows.
          runbook: Check that they were meant. The Space's conditions say how to let them through.
      - alert: SplitkeyOrphanedKeys
        expr: max by (space) (splitkey_orphaned_keys) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The Space {{ $labels.space }} has keys whose Records are gone.
          runbook: Workers still act on them. Adopt each with a new Record, which you may then delete.

  - name: splitkey-fleets
    rules:
      - alert: SplitkeyFleetRolledBack
        expr: max by (fleet) (splitkey_fleet_phase{phase=~"RollingBack|RolledBack"}) == 1
        labels: {severity: warning}
        annotations:
          summary: A rollout of the Fleet {{ $labels.fleet }} was rolled back.
          runbook: See who failed with `splitkey rollout status`. Revert or mend the change in Git, or retry it.
      - alert: SplitkeyFleetStuck
        expr: >-
          max by (fleet, reason) (splitkey_fleet_waiting_seconds{stalled="true", reason!="RolledBack"}) > 900
          or max by (fleet, reason)
          (splitkey_fleet_waiting_seconds{stalled="false", reason!~"Soaking|AwaitingWindow|Suspended"}) > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: The rollout of the Fleet {{ $labels.fleet }} is stuck on {{ $labels.reason }}.
          runbook: Run `splitkey rollout status`, which says what it waits for and what to do.

  - name: splitkey-replication
    rules:
      - alert: SplitkeyReplicationNotReady
        expr: max by (namespace, group) (splitkey_replication_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The ReplicationGroup {{ $labels.namespace }}/{{ $labels.group }} is not replicating.
          runbook: Its Ready condition gives the cause. Local copies stay as they are meanwhile.
      - alert: SplitkeyReplicationMemberBehind
        expr: >-
          max by (namespace, group, member) (splitkey_replication_member_lag_revisions) > 0
          or max by (namespace, group, member) (splitkey_replication_member_online) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The member {{ $labels.member }} of {{ $labels.namespace }}/{{ $labels.group }} is behind or away.
          runbook: Check that member's replicator and its link to NATS. It catches up by itself.
      - alert: SplitkeyReplicationObjectsLeftOut
        expr: max by (namespace, group) (splitkey_replication_problems) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some objects of {{ $labels.namespace }}/{{ $labels.group }} are not replicated.
          runbook: The group's status lists each object with its remedy.
      - alert: SplitkeyReplicationTampering
        expr: >-
          sum by (namespace, group, reason)
          (increase(splitkey_replication_dropped_messages_total{reason=~"forged|replayed|foreign_group"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.group }} dropped messages as {{ $labels.reason }}."
          runbook: None was applied. Compare the members' public keys, then find who can write to the group's bucket.

  - name: splitkey-drift
    rules:
      - alert: SplitkeyDriftDetected
        expr: max by (namespace, watch) (splitkey_drift_drifted) == 1
        labels: {severity: warning}
        annotations:
          summary: The stack under {{ $labels.namespace }}/{{ $labels.watch }} has drifted.
          runbook: Read the DriftWatch's status.findings. Undo the change, or declare it in the template.
      # The time is a label, so that each new finding is a new alert, and is not lost in one that fires already.
      - alert: SplitkeyNewDrift
        expr: >-
          count_values by (namespace, watch) ("since",
          max by (namespace, watch) (splitkey_drift_newest_finding_timestamp_seconds) > time() - 3600)
        labels: {severity: warning}
        annotations:
          summary: There is new drift under {{ $labels.namespace }}/{{ $labels.watch }}.
          runbook: Run `splitkey drift show`, and look for the findings with the latest time.
      - alert: SplitkeySevereDrift
        expr: max by (namespace, watch) (splitkey_drift_findings_by_severity{severity="high"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Under {{ $labels.namespace }}/{{ $labels.watch }}, access is wider or a protection or a resource is lost.
          runbook: Run `splitkey drift show`, which lists those findings first, each with its remedy.
      - alert: SplitkeyDriftUnknown
        expr: >-
          max by (namespace, watch) (splitkey_drift_drifted) == -1
          or max by (namespace, watch) (splitkey_drift_stale_findings) > 0
          or max by (namespace, watch)
          (time() - splitkey_drift_last_observation_timestamp_seconds - 3 * splitkey_drift_interval_seconds) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Whether {{ $labels.namespace }}/{{ $labels.watch }} has drifted is not known.
          runbook: Its conditions say which read failed. Mend the credentials or the IAM policy, or lengthen the interval.
