# spanhouse on a ClickHouse server of its own. docs/install.md says how to make the secrets.
name: spanhouse

services:
  spanhouse:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      SPANHOUSE_CLICKHOUSE_URL: http://spanhouse:${CLICKHOUSE_PASSWORD:?}@clickhouse:8123/spanhouse
      SPANHOUSE_INGEST_TOKEN: ${SPANHOUSE_INGEST_TOKEN:?}
      SPANHOUSE_READ_TOKEN: ${SPANHOUSE_READ_TOKEN:?}
      SPANHOUSE_API_TOKEN: ${SPANHOUSE_API_TOKEN:?}
      SPANHOUSE_LOG_FORMAT: json
    # For this machine only. Set up TLS before you publish them further.
    ports:
      - 127.0.0.1:4317-4319:4317-4319
    # The journal, which holds what was acknowledged and is not yet in ClickHouse.
    volumes:
      - spanhouse:/var/lib/spanhouse
    depends_on:
      clickhouse:
        condition: service_healthy
    stop_grace_period: 60s
    restart: unless-stopped

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_USER: spanhouse
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?}
    volumes:
      - clickhouse:/var/lib/clickhouse
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      retries: 24
    restart: unless-stopped

volumes:
  spanhouse:
  clickhouse:
