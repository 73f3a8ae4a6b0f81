# For `promtool test rules`, which tests/node/test_health.py runs. Time starts at 0.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 5m
tests:
  # acme is backed up daily, globex only once, and initech for the first time after 35 hours.
  - interval: 5m
    input_series:
      - series: ranchshim_last_backup_timestamp_seconds{tenant="acme", instance="a"}
        values: 0+0x299 90000+0x200
      - series: ranchshim_last_backup_timestamp_seconds{tenant="globex", instance="a"}
        values: 0+0x500
      - series: ranchshim_last_backup_timestamp_seconds{tenant="initech", instance="a"}
        values: _x420 126000+0x80
      - series: ranchshim_state{tenant="acme", instance="a", state="ready"}
        values: 1+0x500
      - series: ranchshim_state{tenant="initech", instance="a", state="ready"}
        values: 1+0x100 0 1+0x400
      - series: ranchshim_state{tenant="initech", instance="a", state="starting"}
        values: 0+0x100 1 0+0x400
    alert_rule_test:
      - { alertname: RanchshimBackupTooOld, eval_time: 29h, exp_alerts: [] }
      - alertname: RanchshimBackupTooOld
        eval_time: 31h
        exp_alerts:
          - exp_labels: { tenant: globex, instance: a, severity: warning }
            exp_annotations:
              summary: The last backup of tenant globex is over 30 hours old
              description: See `journalctl -u ranchshim-backup`, or the log of the pod's container ranchshim-backup.
      - { alertname: RanchshimNeverBackedUp, eval_time: 29h, exp_alerts: [] }
      - alertname: RanchshimNeverBackedUp
        eval_time: 31h
        exp_alerts:
          - exp_labels: { tenant: initech, instance: a, severity: warning }
            exp_annotations:
              summary: Tenant initech has never been backed up
              description: Enable ranchshim-backup.timer, or set backup.interval in the chart.
      - { alertname: RanchshimNeverBackedUp, eval_time: 36h, exp_alerts: [] }
