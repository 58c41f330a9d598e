//! What ClickHouse must say of each span of a candidate, so that the query can be run on its tree.

use std::collections::HashMap;
use std::sync::Arc;

use super::fields::{of_some_span, stored};
use super::lowering::{Lowering, about_some_span};
use crate::signals::spans::query::filter::TimeRange;
use crate::signals::spans::query::predicate::{Predicate, Stored};
use crate::traceql::{Expr, Field, Kind, Pipeline, Place, Query, Stage};

/// Which of a span's tests answers an expression.
#[derive(Clone, Copy)]
pub enum Slot {
    Own(usize),
    /// With whether some span of the trace must pass it, or none may.
    OfSomeSpan(usize, bool),
}

#[derive(Clone)]
pub struct Program {
    /// `None` if the first test says it all.
    pub query: Option<Arc<Query>>,
    pub horizon: TimeRange,
    /// A span must pass the first to be a result: it has the range and the other filters.
    pub tests: Vec<Predicate>,
    pub slots: HashMap<Place, Slot>,
    /// The fields whose values are needed, with the column to read where there is one.
    pub fields: Vec<(Field, Option<Stored>)>,
    /// Those to give with each result.
    pub shown: Vec<Field>,
}

impl Program {
    pub(super) fn testing(wanted: Predicate, horizon: TimeRange) -> Self {
        Self {
            query: None,
            horizon,
            tests: vec![wanted],
            slots: HashMap::new(),
            fields: Vec::new(),
            shown: Vec::new(),
        }
    }

    /// Whether the spans that pass the first test are all that it needs.
    pub fn is_about_single_spans(&self) -> bool {
        self.query.is_none() && self.fields.iter().all(|(field, _)| stored(field).is_some())
    }

    pub fn showing(&self, shown: Vec<Field>) -> Self {
        let mut program = self.clone();
        shown.iter().for_each(|field| program.add_field(field));
        Self { shown, ..program }
    }

    pub(super) fn add_pipeline(&mut self, pipeline: &Pipeline, lowering: Lowering) {
        for stage in pipeline.stages() {
            for expr in stage.expressions() {
                match stage {
                    Stage::Sets(_) => self.add_test(expr, lowering),
                    Stage::By(_) => self.add_value(expr, lowering),
                    Stage::Having(_) => self.add_aggregates(expr, lowering),
                    Stage::Coalesce | Stage::Select(_) => {}
                }
            }
        }
    }

    fn add_aggregates(&mut self, expr: &Expr, lowering: Lowering) {
        match &expr.kind {
            Kind::Aggregate(_, Some(of)) => self.add_value(of, lowering),
            Kind::After(pipeline, aggregate) => {
                self.add_pipeline(pipeline, lowering);
                self.add_aggregates(aggregate, lowering);
            }
            _ => expr
                .operands()
                .into_iter()
                .for_each(|it| self.add_aggregates(it, lowering)),
        }
    }

    fn add_test(&mut self, expr: &Expr, lowering: Lowering) {
        let next = self.tests.len();
        let own = lowering.exact(expr).map(|test| (test, Slot::Own(next)));
        let of_trace =
            || about_some_span(expr).map(|(test, wanted)| (test, Slot::OfSomeSpan(next, wanted)));
        if let Some((test, slot)) = own.or_else(of_trace) {
            self.tests.push(test);
            self.slots.insert(expr.place.clone(), slot);
            return;
        }
        for operand in expr.operands() {
            match expr.kind {
                Kind::Compare(..) => self.add_value(operand, lowering),
                _ => self.add_test(operand, lowering),
            }
        }
    }

    fn add_value(&mut self, expr: &Expr, lowering: Lowering) {
        match &expr.kind {
            Kind::Field(field) => self.add_field(field),
            Kind::Not(_) | Kind::All(_) | Kind::Any(_) | Kind::Compare(..) => {
                self.add_test(expr, lowering)
            }
            _ => expr
                .operands()
                .into_iter()
                .for_each(|it| self.add_value(it, lowering)),
        }
    }

    fn add_field(&mut self, field: &Field) {
        if self.fields.iter().all(|(known, _)| known != field) {
            let of_trace = || of_some_span(field).map(|(column, _)| Stored::Column(column));
            self.fields
                .push((field.clone(), stored(field).or_else(of_trace)));
        }
    }
}
