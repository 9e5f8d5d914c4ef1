rule_files: [../../config/alerts.yaml]
tests:
  - name: a short failover is quiet, and a lasting fault is not
    interval: 1m
    input_series:
      - series: cachetail_ready{job="shop", instance="a"}
        values: 1 0 1 1 0 0 0
      - series: cachetail_leader{job="shop", instance="a"}
        values: 1 0 0 0 0 0 0
      - series: cachetail_leader{job="shop", instance="b"}
        values: 0 0 1 1 0 0 0
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="CachetailNotReady"}', value: 1 }
          - { labels: '{alertname="CachetailNoTailer"}', value: 1 }
