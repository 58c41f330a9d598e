"""Prints OTLP as JSON Lines: each span, log record or data point, with all that lies around it.

Usage: items.py traces|logs|metrics FILE. The file has protobuf, of any number of requests in a row.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

MESSAGES = {"traces": TracesData, "logs": LogsData, "metrics": MetricsData}
GROUPS = ["resourceSpans", "resourceLogs", "resourceMetrics"]
GROUPS += ["scopeSpans", "scopeLogs", "scopeMetrics", "metrics"]
KINDS = ["gauge", "sum", "histogram", "exponentialHistogram", "summary"]
ITEMS = ["spans", "logRecords", "dataPoints"]


def items(message: dict[str, Any], around: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key in message.keys() & {*GROUPS, *KINDS, *ITEMS}:
        members = message.pop(key)
        for member in [members] if key in KINDS else members:
            if key in ITEMS:
                yield {**around, key: message, "item": member}
            else:
                yield from items(member, {**around, key: message})


signal, file = sys.argv[1:]
data = MESSAGES[signal].FromString(Path(file).read_bytes())
for item in items(MessageToDict(data), {}):
    print(json.dumps(item, sort_keys=True))
