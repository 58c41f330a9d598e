//! A pipeline as a predicate: exactly where that can be, and else one that its results all meet.

use super::lowering::Lowering;
use crate::signals::spans::query::predicate::Predicate;
use crate::traceql::{Aggregate, Comparison, Expr, Kind, Pipeline, Returns, Sets, Stage};

impl Lowering<'_> {
    /// `None` if whether a span is a result depends on other spans.
    pub fn results(self, Pipeline(stages): &Pipeline) -> Option<Predicate> {
        let of_stage = |stage: &Stage| match stage {
            Stage::Sets(sets) => self.results_of_sets(sets),
            Stage::Having(_) => None,
            Stage::By(_) | Stage::Coalesce | Stage::Select(_) => Some(Predicate::TRUE),
        };
        let parts: Option<Vec<_>> = stages.iter().map(of_stage).collect();
        parts.map(Predicate::simplest_all)
    }

    fn results_of_sets(self, sets: &Sets) -> Option<Predicate> {
        match sets {
            Sets::Filter(test) => self.exact(test),
            Sets::Pipeline(pipeline) => self.results(pipeline),
            Sets::Either(left, right) => {
                let sides = [self.results_of_sets(left)?, self.results_of_sets(right)?];
                Some(Predicate::simplest_any(sides))
            }
            Sets::Both(..) | Sets::Related(..) => None,
        }
    }

    /// Every result meets it. A thorough one also asks that the trace has the other spans it needs.
    pub fn candidates(self, stages: &[Stage]) -> Predicate {
        let of_stage = |(at, stage): (usize, &Stage)| match stage {
            Stage::Sets(sets) => self.candidates_of_sets(sets),
            Stage::Having(test) => self.enough(test, &stages[..at]),
            _ => Predicate::TRUE,
        };
        Predicate::simplest_all(stages.iter().enumerate().map(of_stage))
    }

    fn candidates_of_sets(self, sets: &Sets) -> Predicate {
        let either = |it: Self, left, right| {
            Predicate::simplest_any([it.candidates_of_sets(left), it.candidates_of_sets(right)])
        };
        match sets {
            Sets::Filter(test) => self.loose(test),
            Sets::Pipeline(pipeline) => self.candidates(&pipeline.0),
            Sets::Either(left, right) => either(self, left, right),
            Sets::Related(_, _, Returns::Unrelated, right) => self.candidates_of_sets(right),
            Sets::Related(left, _, Returns::Related, right) => {
                Predicate::simplest_all([self.candidates_of_sets(right), self.present(left)])
            }
            Sets::Both(left, right) | Sets::Related(left, _, Returns::BothSides, right) => {
                Predicate::simplest_all([either(self.quick(), left, right), self.present(sets)])
            }
        }
    }

    /// True for every span of a trace in which the sets may have a span.
    fn present(self, sets: &Sets) -> Predicate {
        match sets {
            Sets::Filter(test) => self.copies(1, self.loose(test)),
            Sets::Pipeline(pipeline) => self.copies(1, self.candidates(&pipeline.0)),
            Sets::Either(left, right) => {
                Predicate::simplest_any([self.present(left), self.present(right)])
            }
            Sets::Related(_, _, Returns::Unrelated, right) => self.present(right),
            Sets::Both(left, right) | Sets::Related(left, _, _, right) => {
                Predicate::simplest_all([self.present(left), self.present(right)])
            }
        }
    }

    /// For a lower bound on `count()`: no set has more spans than the trace has candidates.
    fn enough(self, test: &Expr, before: &[Stage]) -> Predicate {
        if !self.is_thorough {
            return Predicate::TRUE;
        }
        match least_count(test) {
            Some(least) if least > 1 => self.copies(least, self.quick().candidates(before)),
            _ => Predicate::TRUE,
        }
    }

    fn copies(self, least: u64, predicate: Predicate) -> Predicate {
        if !self.is_thorough || (least == 1 && predicate.is_true()) {
            return Predicate::TRUE;
        }
        Predicate::SomeCopies(least, Box::new(self.horizon.predicate().and(predicate)))
    }

    pub fn quick(self) -> Self {
        let is_thorough = false;
        Self {
            is_thorough,
            ..self
        }
    }
}

fn least_count(test: &Expr) -> Option<u64> {
    let Kind::Compare(left, how, right) = &test.kind else {
        return None;
    };
    let (how, bound) = match (&left.kind, &right.kind) {
        (Kind::Aggregate(Aggregate::Count, _), Kind::Literal(bound)) => (*how, bound.number()?),
        (Kind::Literal(bound), Kind::Aggregate(Aggregate::Count, _)) => {
            (how.flipped(), bound.number()?)
        }
        _ => return None,
    };
    match how {
        Comparison::Greater => Some((bound.floor() + 1.0) as u64),
        Comparison::AtLeast | Comparison::Equal => Some(bound.ceil() as u64),
        _ => None,
    }
}
