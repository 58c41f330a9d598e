# Scrapes spanhouse's figures of your app. docs/explore.md explains them.
# With tokens, add `authorization: {credentials_file: FILE}` to each job, with the read token in FILE.
global:
  scrape_interval: 1m
  evaluation_interval: 1m

rule_files: [alerts.yml]

scrape_configs:
  # The requests that each service answered in the last five minutes.
  - job_name: spanhouse-requests
    metrics_path: /api/v1/stats
    params: {format: [prometheus], from: [5m], kind: [server], groupBy: [service]}
    static_configs: [{targets: ["localhost:4319"]}]

  # The model calls of the last 24 hours.
  - job_name: spanhouse-spend
    metrics_path: /api/v1/usage
    params: {format: [prometheus], from: [24h], groupBy: [model]}
    static_configs: [{targets: ["localhost:4319"]}]
