//! The collections whose documents belong to a user or a thread.

use super::record::Document;
use crate::clickhouse::{Sql, sql};
use crate::domains::erasable::{Erasable, Personal, mentions};

const USERS: &[&str] = &["resourceId", "userId"];

/// A collection, the column in which to look, and the members that name its user.
macro_rules! collection {
    ($name:literal, $json:expr, $users:expr) => {
        Erasable::of::<Document>($name, |subject| {
            let of_user = mentions($json, $users, &subject.users);
            let of_thread = mentions($json, &["threadId"], &subject.threads);
            let is_in = sql!("collection = {name}", name = $name);
            Sql::all([is_in, Sql::any([of_user, of_thread])])
        })
    };
}

/// `scalars` has only the top level. A schedule names them in its target.
const ALL: &[Erasable] = &[
    collection!("backgroundTasks", Document::SCALARS, USERS),
    collection!("favorites", Document::SCALARS, USERS),
    collection!("harnessSessions", Document::SCALARS, USERS),
    collection!("notifications", Document::SCALARS, USERS),
    collection!("schedules", Document::DATA, USERS),
    collection!("threadStates", Document::SCALARS, USERS),
    collection!("toolProviderConnections", Document::SCALARS, &["authorId"]),
];

pub fn erasable(collection: &str) -> Option<Erasable> {
    ALL.iter().find(|it| it.kind == Some(collection)).copied()
}

impl Personal for Document {}
