# Prometheus alert rules for the /metrics of ranchshim's launchers.
groups:
  - name: ranchshim
    rules:
      - alert: RanchshimCrashLoop
        expr: ranchshim_crash_loop == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Tenant {{ $labels.tenant }} keeps ending soon after it starts"
          description: "`ranchshim status {{ $labels.tenant }}` gives the cause of the last exit and its remedy."
      - alert: RanchshimNotReady
        expr: ranchshim_state{state="ready"} == 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "Tenant {{ $labels.tenant }} has not been ready for 30 minutes"
      - alert: RanchshimQueuedTooLong
        expr: ranchshim_state{state="queued"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Tenant {{ $labels.tenant }} has waited 15 minutes to start"
          description: "Other tenants are slow to start, gate.slots is too low, or a backup holds it."
      - alert: RanchshimOomKill
        expr: increase(ranchshim_oom_kills_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The OOM killer ended a process in tenant {{ $labels.tenant }}"
      - alert: RanchshimCpuThrottled
        expr: rate(ranchshim_cpu_throttled_periods_total[10m]) / rate(ranchshim_cpu_periods_total[10m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Tenant {{ $labels.tenant }} is at its CPU limit most of the time"
          description: "A throttled etcd misses its heartbeats. Raise resources.cpu."
      - alert: RanchshimPidsNearLimit
        expr: ranchshim_pids / ranchshim_pids_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Tenant {{ $labels.tenant }} uses over 90% of resources.pids"
      - alert: RanchshimCertificateExpiring
        expr: ranchshim_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A certificate of tenant {{ $labels.tenant }} expires within 30 days"
          description: "`ranchshim certs {{ $labels.tenant }}` says which, and what to do."
      # These two suit daily backups. Delete them if you do not use `ranchshim backup`.
      - alert: RanchshimBackupTooOld
        expr: time() - ranchshim_last_backup_timestamp_seconds > 30 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last backup of tenant {{ $labels.tenant }} is over 30 hours old"
          description: "See `journalctl -u ranchshim-backup`, or the log of the pod's container ranchshim-backup."
      # The metric is absent until a first backup has succeeded.
      - alert: RanchshimNeverBackedUp
        expr: sum without (state) (ranchshim_state) unless ranchshim_last_backup_timestamp_seconds
        for: 30h
        labels: {severity: warning}
        annotations:
          summary: "Tenant {{ $labels.tenant }} has never been backed up"
          description: "Enable ranchshim-backup.timer, or set backup.interval in the chart."
