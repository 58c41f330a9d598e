//! Makes the plan of a filter.

use super::fields::scorer_of;
use super::lowering::Lowering;
use super::program::Program;
use crate::signals::spans::query::error::Result;
use crate::signals::spans::query::filter::Filter;
use crate::signals::spans::query::predicate::Predicate;
use crate::signals::spans::query::source;
use crate::signals::spans::reader::SpanReader;
use crate::signals::spans::score_source::Means;
use crate::traceql::{Expr, Field, Pipeline, Stage};

/// With more traces than this scored, scores are read for each batch of candidates.
const MAX_SCORED_TRACES: usize = 200_000;

/// Its predicates leave the filter's range out.
pub struct Plan {
    /// Every result meets it.
    pub quick: Predicate,
    /// Fewer other spans meet this one, at the price of subqueries.
    pub thorough: Predicate,
    /// Whether only results meet `quick`.
    pub is_exact: bool,
    /// Whether only results meet `thorough`.
    pub is_exact_if_thorough: bool,
    pub program: Program,
}

impl SpanReader {
    /// Waits for what was acknowledged.
    pub(in crate::signals::spans::query) async fn plan(&self, filter: &Filter) -> Result<Plan> {
        self.backlog.wait_for_all().await?;
        let horizon = filter.range.horizon();
        let lowering = Lowering {
            horizon,
            calls: &source::model_calls(horizon, &self.prices),
            scores: &self.scores_in(filter.pipeline()).await?,
            is_thorough: true,
        };
        let mut plan = Plan::new(filter, lowering);
        let mut all = vec![&mut plan.quick, &mut plan.thorough];
        all.extend(&mut plan.program.tests);
        let known = self
            .known_keys(&Vec::from_iter(all.iter().map(|it| &**it)))
            .await?;
        for predicate in all {
            *predicate = known.prune(std::mem::replace(predicate, Predicate::TRUE));
        }
        Ok(plan)
    }

    async fn scores_in(&self, pipeline: Option<&Pipeline>) -> Result<Vec<(Field, Means)>> {
        let stages = pipeline.into_iter().flat_map(Pipeline::stages);
        let tests = stages.filter(|stage| matches!(stage, Stage::Sets(_)));
        let fields = tests.flat_map(Stage::expressions).flat_map(Expr::fields);
        let fields: Vec<&Field> = fields.filter_map(Expr::field).collect();
        let mut found = Vec::new();
        for (at, field) in fields.iter().enumerate() {
            if let Some(scorer) = scorer_of(field)
                && !fields[..at].contains(field)
                && let Some(means) = self
                    .scores()?
                    .means(scorer, None, MAX_SCORED_TRACES)
                    .await?
            {
                found.push(((*field).clone(), means));
            }
        }
        Ok(found)
    }
}

impl Plan {
    pub(super) fn new(filter: &Filter, thorough: Lowering) -> Self {
        let (quick, none) = (thorough.quick(), Pipeline(Vec::new()));
        let pipeline = filter.pipeline().unwrap_or(&none);
        let with_others =
            |predicate| Predicate::simplest_all([filter.predicate.clone(), predicate]);
        let exact = quick.results(pipeline);
        let is_exact = exact.is_some();

        let has_groups = pipeline
            .stages()
            .iter()
            .any(|stage| matches!(stage, Stage::By(_)));
        let whole_answer = exact.filter(|_| !has_groups);
        let needs_tree = whole_answer.is_none();
        let wanted = with_others(whole_answer.unwrap_or(Predicate::TRUE));
        // A scan has tested those for every trace that the program sees.
        let own = wanted
            .conjuncts()
            .into_iter()
            .filter(|part| !part.is_about_the_trace());
        let wanted = filter.range.predicate().and(Predicate::all(own.cloned()));
        let mut program = Program::testing(wanted, thorough.horizon);
        if needs_tree {
            program.query.clone_from(&filter.query);
            program.add_pipeline(pipeline, quick);
        }
        Self {
            quick: with_others(quick.candidates(&pipeline.0)),
            thorough: with_others(thorough.candidates(&pipeline.0)),
            is_exact,
            is_exact_if_thorough: thorough.results(pipeline).is_some(),
            program,
        }
    }
}
