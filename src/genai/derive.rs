//! Model, tokens, conversation and the like, derived from a span's attributes as it is stored.

use std::borrow::Cow;

use super::aliases::Fact;
use super::bill::{Bill, Call};
pub use super::counts::Usage;
use super::facts::{Alias, Facts};
use super::spellings;

/// Lists read these columns, so a prompt sent under such a name must not end up in one.
pub const MAX_NAME_BYTES: usize = 512;

#[derive(Default, Debug, PartialEq, Clone)]
pub struct GenAi {
    pub operation: String,
    pub provider: String,
    pub model: String,
    pub agent: String,
    pub tool: String,
    pub thread_id: String,
    pub user_id: String,
    pub usage: Option<Usage>,
    /// The provider's id for the reply.
    pub response_id: String,
    /// In US dollars, as the sender reckons it. Finite, and not negative.
    pub reported_cost: Option<f64>,
    /// The attributes mark an error, whatever the span's status is.
    pub failed: bool,
    pub failure_message: String,
}

impl GenAi {
    /// From all of a span's attributes, each a key and its stored text.
    pub fn of_stored<'a>(
        span_name: &str,
        scope_name: &str,
        attributes: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let alias =
            |(key, text): (&str, &'a str)| Some((Alias::of(key.as_bytes())?, text.as_bytes()));
        Self::derive(
            span_name.as_bytes(),
            scope_name.as_bytes(),
            attributes.filter_map(alias),
        )
    }

    /// `found` holds the span's attributes that have an alias, with each value's stored text.
    pub fn derive<'a>(
        span_name: &[u8],
        scope_name: &[u8],
        found: impl Iterator<Item = (Alias, &'a [u8])>,
    ) -> Self {
        let Some(facts) = Facts::gather(span_name, scope_name, found) else {
            return Self::default();
        };
        let name = |text: Option<Cow<str>>| text.map(shortened).unwrap_or_default();
        let operation = shortened(spellings::operation(&facts));
        let model = name(facts.text(Fact::Model));
        let provider = shortened(spellings::provider(&facts, &model));
        let call = Call {
            operation: &operation,
            provider: &provider,
            model: &model,
        };
        let bill = Bill::of(&facts, &call);
        let entity = |of_operation| (operation == of_operation).then(|| entity(&facts))?;
        let mut outcomes = facts.texts(Fact::Outcome);
        let failed = outcomes.any(|outcome| spellings::is_failure(&outcome))
            || facts.text(Fact::ErrorType).is_some();
        Self {
            agent: name(facts.text(Fact::Agent).or_else(|| entity("invoke_agent"))),
            tool: name(facts.text(Fact::Tool).or_else(|| entity("execute_tool"))),
            thread_id: name(facts.text(Fact::Thread)),
            user_id: name(facts.text(Fact::User)),
            usage: bill.usage,
            response_id: shortened(bill.response_id),
            reported_cost: bill.cost,
            failed,
            failure_message: name(failed.then(|| facts.text(Fact::FailureMessage)).flatten()),
            operation,
            provider,
            model,
        }
    }
}

/// The name of the agent or tool that the span stands for.
fn entity<'a>(facts: &Facts<'a>) -> Option<Cow<'a, str>> {
    let own_name = facts.has(Fact::SelfNamed).then_some(facts.span_name);
    facts
        .text(Fact::Entity)
        .or(own_name.map(String::from_utf8_lossy))
}

fn shortened(name: impl AsRef<str>) -> String {
    let name = name.as_ref();
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}
