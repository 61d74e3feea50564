# Alert rules for the metrics of package metrics. docs/metrics.md says what to do
# about each. They suit a scrape interval of a minute or less.
groups:
  - name: sexton
    rules:
      # The second half is for a panic before the first scrape, which is no increase.
      - alert: SextonWorkerPanicked
        expr: |
          increase(sexton_worker_panics_total[15m]) > 0
          or (sexton_worker_panics_total > 0 unless last_over_time(sexton_worker_panics_total[1h] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} has panicked. The log has the stack."

      - alert: SextonWorkerKeepsFailing
        expr: |
          increase(sexton_worker_failures_total[10m]) >= 4
          or increase(sexton_worker_retries_total[10m]) >= 4
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} keeps failing."

      - alert: SextonWorkerBroken
        expr: sexton_problems{severity="critical"} > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A worker will not recover by itself ({{ $labels.kind }}). The inspect page names it."

      # "restarting" is also what frequent reloads look like. Restarts that come from
      # failures are SextonWorkerKeepsFailing.
      - alert: SextonWorkerUnhealthy
        expr: sum without (kind) (sexton_problems{severity="warning", kind!="restarting"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A worker has been failing or overdue for 15 minutes. The inspect page names it."

      - alert: SextonLockViolation
        expr: |
          increase(sexton_lock_violations_total[15m]) > 0
          or (sexton_lock_violations_total > 0 unless last_over_time(sexton_lock_violations_total[1h] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "A lock has been misused ({{ $labels.kind }}). The log and the inspect page have the stacks."

      - alert: SextonQueueBehind
        expr: sexton_queue_oldest_key_age_seconds > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A key of {{ $labels.group }} has waited {{ $value | humanizeDuration }} for a worker."

      - alert: SextonReleaseStuck
        expr: sexton_ledger_oldest_release_age_seconds > 3600
        labels:
          severity: warning
        annotations:
          summary: "A ledger has been deleting an owner's resources for {{ $value | humanizeDuration }}."

      - alert: SextonStrayResources
        expr: sexton_ledger_strays > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The provider lists resources that no record accounts for: {{ $value }}."

      - alert: SextonMissingResources
        expr: sexton_ledger_missing > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The provider does not list resources that should exist: {{ $value }}."
