"""Writes traces.pb, logs.pb and metrics.pb into a folder: seeded requests that use every field."""

import math
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

Fields = dict[str, Any]

rng = random.Random(1)
NOW = time.time_ns()
TEXTS = ["", "plain", "naïve ☕ 🚀", 'a "quote", a \\ and a\nnew line', "<a&b>\u2028"]
DOUBLES = [0.0, 1.0, -2.5, 0.1, 1e-7, 1e6, 1e20, 1e21, 123456789.125, 5e-324]
INTEGERS = [0, 1, -42, 2**53 + 1, -(2**63)]


def moment() -> int:
    return NOW - rng.randrange(600 * 10**9)


def value(depth: int = 0) -> Fields:
    match rng.randrange(6 if depth == 2 else 8):
        case 0:
            return {"string_value": rng.choice(TEXTS)}
        case 1:
            return {"int_value": rng.choice(INTEGERS)}
        case 2:
            odd = [] if depth else [math.nan, math.inf, -math.inf]
            return {"double_value": rng.choice(DOUBLES + odd)}
        case 3:
            return {"bool_value": rng.random() < 0.5}
        case 4:
            # Within an array or a map, the exporter writes empty bytes as null.
            return {"bytes_value": rng.randbytes(rng.randrange(1 if depth else 0, 5))}
        case 5:
            return {}
        case 6:
            values = [value(depth + 1) for _ in range(rng.randrange(3))]
            return {"array_value": {"values": values}}
        case _:
            return {"kvlist_value": {"values": attributes(depth + 1)}}


def attributes(depth: int = 0) -> list[Fields]:
    keys = rng.sample(["a", "b.c", "é", "z"], rng.randrange(4))
    return [{"key": key, "value": value(depth)} for key in keys]


def context() -> Fields:
    ids = {"trace_id": rng.randbytes(16), "span_id": rng.randbytes(8)}
    return rng.choice([{}, ids])


def span() -> Fields:
    start = moment()
    return {
        "trace_id": rng.randbytes(16),
        "span_id": rng.randbytes(8),
        "name": rng.choice(TEXTS),
        "start_time_unix_nano": start,
        "end_time_unix_nano": start + rng.randrange(10**9),
        "attributes": attributes(),
        "status": {"code": 1},
    }


def record() -> Fields:
    return {
        **context(),
        "time_unix_nano": rng.choice([0, moment()]),
        "observed_time_unix_nano": moment(),
        "severity_number": rng.randrange(25),
        "severity_text": rng.choice(["", "INFO", "warning"]),
        "event_name": rng.choice(["", "order.placed"]),
        "body": value(),
        "attributes": attributes(),
        "flags": rng.choice([0, 1, 0x301]),
    }


def number() -> Fields:
    whole, real = {"as_int": rng.choice(INTEGERS)}, {"as_double": rng.choice(DOUBLES)}
    return rng.choice([whole, real])


def counts(length: int) -> list[int]:
    return [rng.randrange(100) for _ in range(length)]


def point(kind: str) -> Fields:
    own = {
        "start_time_unix_nano": rng.choice([0, moment()]),
        "time_unix_nano": moment(),
    }
    own |= {"attributes": attributes(), "flags": rng.randrange(2)}
    if kind == "summary":
        quantiles = [{"quantile": q, "value": rng.random()} for q in (0, 0.5, 1)]
        return own | {"count": 7, "sum": rng.random(), "quantile_values": quantiles}
    own["exemplars"] = [
        {"time_unix_nano": moment(), "filtered_attributes": attributes()}
        | context()
        | number()
        for _ in range(rng.randrange(3))
    ]
    if kind in ("gauge", "sum"):
        return own | number()
    own["count"] = rng.randrange(1000)
    own |= {name: rng.random() for name in ("sum", "min", "max") if rng.random() < 0.7}
    if kind == "histogram":
        return own | {"explicit_bounds": [0.5, 2.0], "bucket_counts": counts(3)}
    for side in ("positive", "negative"):
        own[side] = {"offset": rng.randrange(-9, 9), "bucket_counts": counts(3)}
    return own | {"scale": rng.randrange(-2, 9), "zero_count": rng.randrange(5)}


def metric() -> Fields:
    kind = rng.choice(["gauge", "sum", "histogram", "exponential_histogram", "summary"])
    data: Fields = {"data_points": [point(kind) for _ in range(3)]}
    if kind not in ("gauge", "summary"):
        data["aggregation_temporality"] = rng.choice([1, 2])
    if kind == "sum":
        data["is_monotonic"] = rng.random() < 0.5
    unit, description = rng.choice(["", "s"]), rng.choice(TEXTS)
    return {"name": f"{kind}.m", "unit": unit, "description": description, kind: data}


def resources(scopes: str, members: str, make: Callable[[], Fields]) -> list[Fields]:
    made = []
    for service in [[], *([{"string_value": name}] for name in "abcdefgh")]:
        named = [{"key": "service.name", "value": name} for name in service]
        scope = {"name": rng.choice(TEXTS), "version": rng.choice(["", "1.0"])}
        scope |= {
            "attributes": attributes(),
            "dropped_attributes_count": rng.randrange(2),
        }
        of_scope = {"scope": scope, members: [make() for _ in range(20)]}
        made.append(
            {
                "resource": {"attributes": named + attributes()},
                "schema_url": rng.choice(["", "https://example.com/resource"]),
                scopes: [of_scope | {"schema_url": "https://example.com/scope"}],
            }
        )
    return made


for signal, data in {
    "traces": TracesData(resource_spans=resources("scope_spans", "spans", span)),
    "logs": LogsData(resource_logs=resources("scope_logs", "log_records", record)),
    "metrics": MetricsData(
        resource_metrics=resources("scope_metrics", "metrics", metric)
    ),
}.items():
    Path(sys.argv[1], f"{signal}.pb").write_bytes(data.SerializeToString())
