//! Saving events, and changing feedback.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::attributes::{Envelope, Layout};
use super::domain::Events;
use super::filter::{EventFilter, FieldValues};
use super::kind::Kind;
use super::records::{Feedback, ReviewStatus, ScoreEvent};
use super::{logs, metrics};
use crate::domains::observability::fields;
use crate::ingest::{Pipeline, Signal};
use crate::state::json::{self, Object};
use crate::state::{
    Draft, Error, Id, JsonObject, Record, Request, Result, choice, members, params,
};
use crate::support::work::sized_work;
use crate::wire;

const EVENTS: &str = "events";

/// Mastra owns the form of an event, so each stays an object of raw members.
pub struct SentEvents(pub Vec<Object>);

choice!(
    /// What happens to a stored event that has the id of a new one.
    pub enum OnConflict {
        Replace = "replace",
        Ignore = "ignore",
        Revise = "revise",
    }
);

params! {
    pub struct Saving {
        /// `revise` replaces feedback only with feedback of the same trace, time and tenant.
        on_conflict: Option<OnConflict>,
    }
}

params! {
    pub struct Review {
        review_status: Option<ReviewStatus>,
    }
}

impl Events {
    /// All of the events are saved, or none.
    pub async fn save(
        &self,
        request: Request,
        kind: Kind,
        saving: Saving,
        SentEvents(events): SentEvents,
    ) -> Result<()> {
        let rule = match (kind, saving.on_conflict) {
            (Kind::Feedback, rule) | (_, rule @ None) => rule.unwrap_or_default(),
            _ => return Err(Error::invalid("onConflict", "applies only to feedback")),
        };
        match kind {
            Kind::Logs => {
                ingest(
                    &self.logs,
                    events,
                    &logs::LAYOUT,
                    logs::to_otlp,
                    logs::request,
                )
                .await
            }
            Kind::Metrics => {
                ingest(
                    &self.metrics,
                    events,
                    &metrics::LAYOUT,
                    metrics::to_otlp,
                    metrics::request,
                )
                .await
            }
            Kind::Scores => {
                let mut scores = check_each(events, score)?;
                scores.retain(|it| !self.is_forgotten(&it.otlp_trace_id));
                self.put(&request, scores, |_, _| Ok(true)).await
            }
            Kind::Feedback => {
                let replaces = |old: &Feedback, new: &Feedback| match rule {
                    OnConflict::Replace => Ok(true),
                    OnConflict::Ignore => Ok(false),
                    OnConflict::Revise => check_revision(old, new).map(|()| true),
                };
                let mut all = check_each(events, feedback)?;
                all.retain(|it| !self.is_forgotten(&it.otlp_trace_id));
                self.put(&request, all, replaces).await
            }
        }
    }

    /// A replacement keeps the old record's place, so that polls do not show it again.
    async fn put<R: Record>(
        &self,
        request: &Request,
        records: Vec<R>,
        replaces: impl Fn(&R, &R) -> Result<bool>,
    ) -> Result<()> {
        let mut transaction = self.begin(request).await?;
        let keys = records.iter().map(|record| record.key()).collect();
        let stored = self.store.get_many_light::<R>(keys).await?;
        let mut current =
            HashMap::from_iter(stored.into_iter().flatten().map(|old| (old.key(), old)));
        for mut record in records {
            if let Some(old) = current.get(&record.key()) {
                if !replaces(old, &record)? {
                    continue;
                }
                record.meta_mut().sequence = old.meta().sequence;
            }
            current.insert(record.key(), transaction.put(record)?);
        }
        transaction.commit(()).await
    }

    pub async fn review(&self, request: Request, id: Id, review: Review) -> Result<Arc<Feedback>> {
        let status = review
            .review_status
            .ok_or_else(|| Error::invalid("reviewStatus", "is required"))?;
        // The feedback of a deleted trace is still in the table.
        let filter = EventFilter {
            fields: FieldValues(vec![("feedbackId", vec![id.to_string()])]),
            ..EventFilter::default()
        };
        let visible = self.matching(Kind::Feedback, &filter).await?;
        let is_visible = self.count(Kind::Feedback, &visible).await? > 0;
        let mut transaction = self.begin(&request).await?;
        let old = transaction.lock_record::<Feedback>(&id).await?;
        let mut feedback =
            Feedback::clone(&*old.filter(|_| is_visible).ok_or(Feedback::NOT_FOUND)?);
        feedback.review_status = status;
        transaction.commit_record(feedback).await
    }
}

fn check_each<T>(
    events: Vec<Object>,
    mut check: impl FnMut(Object) -> Result<T>,
) -> Result<Vec<T>> {
    let members = events.iter().flat_map(Object::members);
    sized_work(members.map(|(_, json)| json.len()).sum(), || {
        let checked = events.into_iter().enumerate();
        checked
            .map(|(index, event)| check(event).map_err(|error| error.at(EVENTS, index)))
            .collect()
    })
}

/// Sends the events through a signal's pipeline, as OTLP.
async fn ingest<S: Signal, Item>(
    pipeline: &Pipeline<S>,
    events: Vec<Object>,
    layout: &Layout,
    to_otlp: fn(&Envelope, Object) -> Result<Item>,
    encode: fn(Vec<(String, Item)>) -> Bytes,
) -> Result<()> {
    let mut ids = Vec::new();
    let items = check_each(events, |mut event| {
        let envelope = layout.take_envelope(&mut event)?;
        let item = to_otlp(&envelope, event)?;
        ids.push(envelope.id);
        Ok((envelope.service, item))
    })?;
    let bytes = sized_work(items.len() << 10, || encode(items));
    let request = sized_work(bytes.len(), || wire::Request::check::<S::Protocol>(bytes));
    let request = request.map_err(|error| Error::invalid(EVENTS, error.to_string()))?;
    let request = pipeline.signal().screen(request);
    let request = request.map_err(|error| Error::invalid(EVENTS, error.to_string()))?;
    if request.findings.rejected_items > 0 {
        return Err(Error::invalid(
            EVENTS,
            request.findings.message::<S::Protocol>(),
        ));
    }
    Ok(pipeline.accept_identified(&request, &ids).await?)
}

fn score(event: Object) -> Result<ScoreEvent> {
    let mut score = Draft::<ScoreEvent>::new().apply(event.into())?.finish()?;
    (score.otlp_trace_id, score.metadata_terms) = derived(&score.trace_id, &score.metadata);
    Ok(score)
}

fn feedback(event: Object) -> Result<Feedback> {
    let mut feedback = Draft::<Feedback>::new()
        .apply(event.into())?
        .or(Feedback::FEEDBACK_SOURCE, String::new())
        .or(Feedback::REVIEW_STATUS, ReviewStatus::NeedsReview)
        .finish()?;
    (feedback.otlp_trace_id, feedback.metadata_terms) =
        derived(&feedback.trace_id, &feedback.metadata);
    let number = match json::string(&feedback.value) {
        Some(text) => text.trim().parse().ok(),
        None => {
            let expected = |_| Error::invalid("value", "must be a number or a string");
            Some(serde_json::from_slice(&feedback.value).map_err(expected)?)
        }
    };
    feedback.numeric_value = number.filter(|number: &f64| number.is_finite());
    Ok(feedback)
}

/// A record's `otlp_trace_id` and `metadata_terms`.
fn derived(trace_id: &Option<Id>, metadata: &Option<JsonObject>) -> (String, String) {
    let trace_id = trace_id.as_ref().map(|id| fields::trace_id(id).to_string());
    (
        trace_id.unwrap_or_default(),
        members(metadata).terms().join(" "),
    )
}

fn check_revision(old: &Feedback, new: &Feedback) -> Result<()> {
    let is_same = (&old.trace_id, old.timestamp) == (&new.trace_id, new.timestamp)
        && (&old.organization_id, &old.resource_id) == (&new.organization_id, &new.resource_id);
    let why =
        "a revision of feedback must keep its traceId, timestamp, organizationId and resourceId";
    is_same
        .then_some(())
        .ok_or_else(|| Error::conflict("feedback-identity-conflict", why))
}
