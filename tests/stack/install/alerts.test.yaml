# For `promtool test rules`. Each alert has a series that fires it beside one that must not.
rule_files: [../../../charts/splitkey/files/alerts.yaml]

tests:
  - name: an operator that is gone is reported after five minutes, though a sidecar answers
    interval: 1m
    input_series:
      - {series: 'up{job="splitkey", role="operator"}', values: 1x5 stale}
      - {series: 'up{job="splitkey", role="replicator"}', values: 1x20}
    promql_expr_test:
      - {expr: &down 'count(ALERTS{alertname="SplitkeyDown", alertstate="firing"})', eval_time: 9m, exp_samples: []}
      - {expr: *down, eval_time: 12m, exp_samples: [{labels: "{}", value: 1}]}

  - name: a standby is fine, but a shard of standbys is not, nor a role that cannot be scraped
    interval: 1m
    input_series:
      - {series: 'splitkey_leader{role="operator", pod="a"}', values: 1x10}
      - {series: 'splitkey_leader{role="operator", pod="b"}', values: 0x10}
      - {series: 'splitkey_leader{role="operator", pod="c", shard="east"}', values: 0x10}
      - {series: 'up{job="splitkey", role="operator", pod="a"}', values: 1x10}
      - {series: 'up{job="splitkey", role="observer", pod="d"}', values: 0x10}
    promql_expr_test:
      - expr: &firing count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: '{alertname="SplitkeyNoLeader", role="operator", shard="east"}'}
          - {value: 1, labels: '{alertname="SplitkeyNoLeader", role="observer"}'}

  - name: errors and backlog count only when they last
    interval: 1m
    input_series:
      - {series: 'splitkey_reconcile_errors_total{role="operator", reason="Lasting"}', values: 0+1x20}
      - {series: 'splitkey_reconcile_errors_total{role="operator", reason="Brief"}', values: 0 9x19}
      - {series: 'splitkey_queue_depth{role="operator", queue="long"}', values: 500x20}
      - {series: 'splitkey_queue_depth{role="operator", queue="burst"}', values: 0x15 5000x5}
    promql_expr_test:
      - expr: &others count without (alertstate, severity) (ALERTS{alertstate="firing", alertname!="SplitkeyDown"})
        eval_time: 18m
        exp_samples:
          - {value: 1, labels: '{alertname="SplitkeyReconcileErrors", role="operator", reason="Lasting"}'}
          - {value: 1, labels: '{alertname="SplitkeyQueueBacklog", role="operator", queue="long"}'}

  - name: only the troubled Space is reported
    interval: 1m
    input_series:
      - {series: 'splitkey_space_connected{space="bad"}', values: 0x20}
      - {series: 'splitkey_space_connected{space="good"}', values: 1x14 0x5}
      - {series: 'splitkey_records{space="bad", condition="stalled"}', values: 2x20}
      - {series: 'splitkey_records{space="good", condition="ready"}', values: 9x20}
      - {series: 'splitkey_records{space="good", condition="stalled"}', values: 0x20}
      - {series: 'splitkey_oldest_unconfirmed_spec_age_seconds{space="bad"}', values: 3000+60x20}
      - {series: 'splitkey_oldest_unconfirmed_spec_age_seconds{space="good"}', values: 0+60x20}
      - {series: 'splitkey_records_offline{space="bad"}', values: 3x20}
      - {series: 'splitkey_records_offline{space="good"}', values: 0x10 3x10}
      - {series: 'splitkey_conflicts_total{outcome="halted"}', values: 0x10 1x10}
      - {series: 'splitkey_conflicts_total{outcome="reverted"}', values: 0 1x19}
      - {series: 'splitkey_conflicts_total{outcome="overwritten"}', values: 0x10 1x10}
      - {series: 'splitkey_deletions_held{space="bad"}', values: 0x15 40x5}
      - {series: 'splitkey_deletions_held{space="good"}', values: 0x20}
      - {series: 'splitkey_orphaned_keys{space="bad"}', values: 1x70}
      - {series: 'splitkey_orphaned_keys{space="good"}', values: 0x60 1x10}
    promql_expr_test:
      - expr: *others
        eval_time: 18m
        exp_samples:
          - {value: 1, labels: '{alertname="SplitkeySpaceDisconnected", space="bad"}'}
          - {value: 1, labels: '{alertname="SplitkeyRecordsStalled", space="bad"}'}
          - {value: 1, labels: '{alertname="SplitkeySpecUnconfirmed", space="bad"}'}
          - {value: 1, labels: '{alertname="SplitkeyWorkersOffline", space="bad"}'}
          - {value: 1, labels: '{alertname="SplitkeyForeignWrite", outcome="halted"}'}
          - {value: 1, labels: '{alertname="SplitkeyDeletionsHeld", space="bad"}'}
      - expr: *others
        eval_time: 65m
        exp_samples: [{value: 1, labels: '{alertname="SplitkeyOrphanedKeys", space="bad"}'}]

  - name: only the troubled group and its troubled members are reported
    interval: 1m
    input_series:
      - {series: 'splitkey_replication_ready{group="bad"}', values: 0x35}
      - {series: 'splitkey_replication_ready{group="good"}', values: 1x35}
      - {series: 'splitkey_replication_member_lag_revisions{member="slow"}', values: 3x35}
      - {series: 'splitkey_replication_member_lag_revisions{member="good"}', values: 0x30 3x5}
      - {series: 'splitkey_replication_member_online{member="away"}', values: 0x35}
      - {series: 'splitkey_replication_member_online{member="good"}', values: 1x35}
      - {series: 'splitkey_replication_problems{group="bad"}', values: 1x35}
      - {series: 'splitkey_replication_problems{group="good"}', values: 0x35}
      - {series: 'splitkey_replication_dropped_messages_total{reason="forged"}', values: 0x30 1x5}
      - {series: 'splitkey_replication_dropped_messages_total{reason="read_only"}', values: 0+1x35}
    promql_expr_test:
      - expr: *others
        eval_time: 35m
        exp_samples:
          - {value: 1, labels: '{alertname="SplitkeyReplicationNotReady", group="bad"}'}
          - {value: 1, labels: '{alertname="SplitkeyReplicationMemberBehind", member="slow"}'}
          - {value: 1, labels: '{alertname="SplitkeyReplicationMemberBehind", member="away"}'}
          - {value: 1, labels: '{alertname="SplitkeyReplicationObjectsLeftOut", group="bad"}'}
          - {value: 1, labels: '{alertname="SplitkeyReplicationTampering", reason="forged"}'}

  - name: not knowing is neither drift nor silence
    interval: 1m
    input_series:
      - {series: 'splitkey_drift_drifted{watch="drifted"}', values: 1x70}
      - {series: 'splitkey_drift_drifted{watch="denied"}', values: -1x70}
      - {series: 'splitkey_drift_drifted{watch="clean"}', values: 0x70}
      - {series: 'splitkey_drift_last_observation_timestamp_seconds{watch="clean"}', values: 0+60x70}
      - {series: 'splitkey_drift_interval_seconds{watch="clean"}', values: 600x70}
      - {series: 'splitkey_drift_last_observation_timestamp_seconds{watch="stuck"}', values: 0x70}
      - {series: 'splitkey_drift_interval_seconds{watch="stuck"}', values: 600x70}
    promql_expr_test:
      - expr: *others
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="SplitkeyDriftDetected", watch="drifted"}'}
          - {value: 1, labels: '{alertname="SplitkeyDriftUnknown", watch="denied"}'}
          - {value: 1, labels: '{alertname="SplitkeyDriftUnknown", watch="stuck"}'}

  - name: new drift is a new alert, and a failed read resolves none
    interval: 1m
    input_series:
      - {series: 'splitkey_drift_newest_finding_timestamp_seconds{watch="again"}', values: 3000x69 4200x10}
      - {series: 'splitkey_drift_newest_finding_timestamp_seconds{watch="old"}', values: 60x80}
      - {series: 'splitkey_drift_findings_by_severity{watch="again", severity="high"}', values: 1x80}
      - {series: 'splitkey_drift_findings_by_severity{watch="old", severity="low"}', values: 1x80}
      - {series: 'splitkey_drift_stale_findings{watch="old"}', values: 1x80}
    promql_expr_test:
      - expr: *others
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="SplitkeyNewDrift", watch="again", since="3000"}'}
          - {value: 1, labels: '{alertname="SplitkeySevereDrift", watch="again"}'}
          - {value: 1, labels: '{alertname="SplitkeyDriftUnknown", watch="old"}'}
      - expr: count by (since) (ALERTS{alertname="SplitkeyNewDrift"})
        eval_time: 75m
        exp_samples: [{value: 1, labels: '{since="4200"}'}]

  - name: a rollback and a stuck rollout are reported, and a long soak is not
    interval: 1m
    input_series:
      - {series: 'splitkey_fleet_phase{fleet="a/bad", phase="RolledBack"}', values: 1x5}
      - {series: 'splitkey_fleet_phase{fleet="a/good", phase="Complete"}', values: 1x5}
      - {series: 'splitkey_fleet_waiting_seconds{fleet="a/bad", reason="RolledBack", stalled="true"}', values: 9000x5}
      - {series: 'splitkey_fleet_waiting_seconds{fleet="a/slow", reason="Soaking", stalled="false"}', values: 90000x5}
      - {series: 'splitkey_fleet_waiting_seconds{fleet="a/new", reason="AwaitingApproval", stalled="false"}', values: 9000x5}
      - {series: 'splitkey_fleet_waiting_seconds{fleet="a/shut", reason="NoMemberAvailable", stalled="false"}', values: 90000x5}
      - {series: 'splitkey_fleet_waiting_seconds{fleet="a/typo", reason="EmptySelector", stalled="true"}', values: 1000x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="SplitkeyFleetRolledBack", fleet="a/bad"}'}
          - {value: 1, labels: '{alertname="SplitkeyFleetStuck", fleet="a/shut", reason="NoMemberAvailable"}'}
          - {value: 1, labels: '{alertname="SplitkeyFleetStuck", fleet="a/typo", reason="EmptySelector"}'}
