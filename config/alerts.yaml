# Prometheus rules, for one deployment to a job. docs/operations.md says what to do about each.
groups:
  - name: cachetail
    rules:
      - alert: CachetailNotReady
        expr: cachetail_ready == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot prove maxStaleness, so its reads go to MySQL."
      - alert: CachetailNoTailer
        expr: sum by (job) (cachetail_leader) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No process tails the binlog, so app-owned keys are not invalidated."
      - alert: CachetailLagging
        expr: cachetail_tailer_lag_seconds > 2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The tailer is {{ $value | humanizeDuration }} behind."
      - alert: CachetailReadsFail
        expr: sum by (job, cache) (rate(cachetail_reads_total{outcome="error"}[5m])) / sum by (job, cache) (rate(cachetail_reads_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Over 1% of the reads of {{ $labels.cache }} fail."
      - alert: CachetailFlushesOften
        expr: sum by (job, cache, reason) (increase(cachetail_flushes_total[15m])) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cache }} is flushed again and again: {{ $labels.reason }}."
      - alert: CachetailStaleValues
        expr: cachetail_audit_stale_ratio > 0
        labels: { severity: critical }
        annotations:
          summary: "The audit found stale values in {{ $labels.cache }}."
      - alert: CachetailSecondDeletesPileUp
        expr: max by (job) (cachetail_second_deletes_pending) > 10000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Second deletes are queued faster than they are done."
      - alert: CachetailConfigRefused
        expr: cachetail_config_refused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its config file, and would not start on it."
      - alert: CachetailConfigsDiffer
        expr: cachetail_uncovered_caches > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has caches that the tailer does not cover."
