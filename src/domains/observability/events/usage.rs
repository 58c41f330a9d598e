//! The tokens and cost that Mastra's metrics report of traces and spans.

use super::kind::Kind;
use super::metrics::field;
use crate::clickhouse::{Sql, sql};
use crate::domains::observability::tenant::Tenant;
use crate::signals::spans::query::{TimeRange, timestamp};

const INPUT: &str = "mastra_model_total_input_tokens";
const OUTPUT: &str = "mastra_model_total_output_tokens";
const REASONING: &str = "mastra_model_output_reasoning_tokens";
const CACHED: &str = "mastra_model_input_cache_read_tokens";

/// A subquery with one row for each value of `key`, which names `trace_id` and perhaps `span_id`.
/// The range's end does not count, since a trace may finish after it.
pub fn usage(key: &Sql, range: TimeRange, tenant: &Tenant) -> Sql {
    let mut wanted = vec![
        Kind::Metrics.is_mastras(),
        sql!(
            "name IN {names}",
            names = vec![INPUT, OUTPUT, REASONING, CACHED]
        ),
        sql!("time >= {from}", from = timestamp(range.bounds().0)),
    ];
    for (name, value) in tenant.fields() {
        wanted.push(sql!("ifNull({it} = {value}, 0)", it = field(name), value));
    }
    // The totals include the cost of the details.
    let points = sql!(
        "SELECT trace_id, toFixedString(unhex(JSONExtractString(exemplars, 1, 'spanId')), 8) AS span_id,
            CAST(name, 'String') AS metric, double_value AS tokens, metric IN ({INPUT}, {OUTPUT}) AS is_total,
            toFloat64OrNull({cost}) AS amount, ifNull({unit}, '') AS currency,
            JSONExtractString(ifNull({details}, ''), 'error') AS fault
        {events}",
        INPUT,
        OUTPUT,
        cost = field("estimatedCost"),
        unit = field("costUnit"),
        details = field("costMetadata"),
        events = Kind::Metrics.events(&Sql::all(wanted)),
    );
    sql!(
        "(SELECT {key}, 1 AS has_usage,
            sumIf(tokens, metric = {INPUT}) AS input_tokens, sumIf(tokens, metric = {OUTPUT}) AS output_tokens,
            sumIf(tokens, metric = {REASONING}) AS reasoning_tokens, sumIf(tokens, metric = {CACHED}) AS cached_tokens,
            sumIf(ifNull(amount, 0), {is_priced}) AS cost, groupUniqArrayIf(currency, {is_priced}) AS cost_units,
            max(is_total AND (fault != '' OR (isNotNull(amount) AND currency = ''))) AS lacks_price
        FROM ({points}) GROUP BY {key})",
        key,
        INPUT,
        OUTPUT,
        REASONING,
        CACHED,
        is_priced = sql!("is_total AND isNotNull(amount) AND currency != '' AND fault IN ('', 'partial_cost')"),
        points,
    )
}
