//! A whole query for metrics.

use futures_util::future::BoxFuture;
use tokio::time::timeout;

use super::combine;
use super::steps::{Series, Steps};
use crate::clickhouse;
use crate::signals::spans::query::error::{ReadError, Result};
use crate::signals::spans::query::filter::Filter;
use crate::signals::spans::reader::SpanReader;
use crate::traceql::{Body, Function, Metrics, Query};

impl SpanReader {
    /// Of the spans that also meet the predicate of `others`. A series without any point is left out.
    pub async fn span_series(
        &self,
        query: &Query,
        others: &Filter,
        steps: Steps,
    ) -> Result<Vec<Series>> {
        let Body::Metrics(metrics) = &query.body else {
            let why = "expected a function for metrics at the end, such as | rate()";
            return Err(ReadError::BadQuery(query.mistake(query.text.len(), why)));
        };
        let others = Filter::during(steps.range()).and(others.predicate.clone());
        let found = self.evaluate(metrics, query, &others, steps);
        let found = timeout(self.clickhouse.limits().query_timeout, found).await;
        let mut found = found.map_err(|_| clickhouse::Error::TimedOut)??;
        found.retain(|series| series.values.iter().any(|value| !value.is_nan()));
        Ok(found)
    }

    fn evaluate<'a>(
        &'a self,
        metrics: &'a Metrics,
        query: &'a Query,
        others: &'a Filter,
        steps: Steps,
    ) -> BoxFuture<'a, Result<Vec<Series>>> {
        let of = move |inner| self.evaluate(inner, query, others, steps);
        Box::pin(async move {
            match metrics {
                Metrics::Number(number) => Ok(vec![Series {
                    function: "",
                    labels: Vec::new(),
                    values: vec![*number; steps.count],
                    exemplars: Vec::new(),
                }]),
                Metrics::Compute(left, how, right) => {
                    Ok(combine::compute(of(left).await?, *how, of(right).await?))
                }
                Metrics::Keep(inner, keep) => {
                    let mut all = of(inner).await?;
                    combine::keep(&mut all, *keep);
                    Ok(all)
                }
                Metrics::Of {
                    spans,
                    function,
                    by,
                } => {
                    let filter = others.clone().and_parsed(query.part(spans.clone()));
                    let matching = self.span_predicate(&filter).await?;
                    match function {
                        Function::Compare(how) => self.compared(&matching, how, query, steps).await,
                        _ => {
                            self.over_time(&matching, (function, by), query, steps)
                                .await
                        }
                    }
                }
            }
        })
    }
}
