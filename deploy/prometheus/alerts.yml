# Sample rules for the jobs of prometheus.yml. The thresholds are examples.
# Each gauge already covers the range that its job asks for, so none needs rate().
groups:
  - name: spanhouse
    rules:
      - alert: RequestsFailing
        expr: |
          spanhouse_stats_errors{job="spanhouse-requests"} / spanhouse_stats_spans > 0.05
            and spanhouse_stats_spans >= 20
        for: 5m
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.service }} fail"

      - alert: RequestsSlow
        expr: |
          spanhouse_stats_duration_seconds{job="spanhouse-requests", quantile="0.95"} > 2
            and ignoring (quantile) spanhouse_stats_spans >= 20
        for: 10m
        annotations:
          summary: "The slowest 5% of the requests to {{ $labels.service }} take {{ $value | humanizeDuration }} or more"

      - alert: DailySpendHigh
        expr: sum by (instance, currency) (spanhouse_usage_cost{job="spanhouse-spend"}) > 100
        annotations:
          summary: 'Model calls cost {{ $value | printf "%.2f" }} {{ $labels.currency }} in 24 hours'

      # Without this, the rules above would go quiet together with their figures.
      - alert: SpanhouseFiguresMissing
        expr: up{job=~"spanhouse-.+"} == 0 or spanhouse_stats_truncated == 1 or spanhouse_usage_truncated == 1
        for: 5m
        annotations:
          summary: "The scrape {{ $labels.job }} fails, or has more groups than its perPage"
