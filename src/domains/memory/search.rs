//! Threads by what was said in them.

use std::sync::Arc;

use super::domain::Memory;
use super::records::{Message, Thread};
use crate::clickhouse::{Sql, sql};
use crate::state::{Direction, Result, Select, Time};

/// The strings of a JSON text. A member's name keeps its colon, and a `type` its value, so that neither
/// is JSON and both decode to nothing.
const STRINGS: &str = r#""type"\s*:\s*"[^"]*"|"(?:[^"\\]|\\.)*"\s*:?"#;
const EXCERPT_CHARS: usize = 160;
const CHARS_BEFORE: usize = 40;

/// The last message of a thread that has a phrase.
pub struct Mention {
    pub thread_id: String,
    pub time: Time,
    /// The text around the phrase.
    pub excerpt: String,
}

impl Memory {
    /// Ignores case, and scans the messages. The latest come first. A message that names no user may
    /// be anyone's.
    pub async fn mentions(
        &self,
        phrase: &str,
        user: Option<&str>,
        most: u64,
    ) -> Result<Vec<Mention>> {
        let said = sql!(
            "arrayFirst(text -> positionCaseInsensitiveUTF8(text, {phrase}) > 0,
                arrayMap(json -> JSONExtractString(json), extractAll(content, {strings})))",
            phrase,
            strings = STRINGS,
        );
        let columns = sql!(
            "thread_id, toUnixTimestamp64Milli(max(created_at)) AS latest,
             argMax(substringUTF8(said, greatest(1, toInt64(positionCaseInsensitiveUTF8(said, {phrase})) - {before}), {length}),
                created_at)",
            phrase,
            before = CHARS_BEFORE,
            length = EXCERPT_CHARS,
        );
        let of_user = user.map(|user| sql!("ifNull(resource_id, {user}) = {user}", user));
        let select = Select::<Message>::all().filter(Sql::all(of_user));
        let select = select.filter(sql!("notEmpty({said} AS said)", said));
        let rest = sql!(
            "GROUP BY thread_id ORDER BY latest DESC, thread_id LIMIT {most}",
            most
        );
        let found = self.store.aggregate(&select, columns, rest).await?;
        let mention = |(thread_id, millis, excerpt)| Mention {
            thread_id,
            time: Time(millis),
            excerpt,
        };
        Ok(found.into_iter().map(mention).collect())
    }

    /// Those whose title has the phrase, which may be empty. The last active come first.
    pub async fn threads_titled(
        &self,
        phrase: &str,
        user: Option<&str>,
        most: u64,
    ) -> Result<Vec<Arc<Thread>>> {
        let select = Select::all()
            .equal(Thread::RESOURCE_ID, user)
            .filter(sql!(
                "positionCaseInsensitiveUTF8(title, {phrase}) > 0",
                phrase
            ))
            .order(Thread::UPDATED_AT, Direction::Descending);
        self.store.select(&select.limit(0, most)).await
    }

    /// Those that exist, in no order.
    pub async fn threads_by_id(&self, ids: &[&str]) -> Result<Vec<Arc<Thread>>> {
        let select = Select::all().one_of(Thread::ID, ids);
        self.store.select(&select).await
    }
}
