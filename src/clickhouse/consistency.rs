//! The settings that make a read see the writes that were acknowledged before it, wherever the
//! data lies: on one server, in ClickHouse Cloud, on shards or on replicas.

use std::time::Duration;

/// How the data is laid out.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Topology {
    /// One server, or a service such as ClickHouse Cloud that looks like one.
    Single,
    /// Every shard has one server. No quorum is requested, since ClickHouse would never report a
    /// quorum of one as reached.
    Shards,
    /// Every shard has two servers or more.
    Replicas,
}

/// Who writes a table.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Writers {
    /// The state writer, one insert at a time.
    One,
    /// Any number of servers at once.
    Many,
}

const SHARDED: &[(&str, &str)] = &[
    // An insert returns only once every shard has its rows, and is never queued for background
    // sending.
    ("distributed_foreground_insert", "1"),
    ("skip_unavailable_shards", "0"),
    // A subquery sees all shards, so an answer never depends on where a row lies.
    ("distributed_product_mode", "global"),
    ("parallel_distributed_insert_select", "0"),
];

const REPLICATED: &[(&str, &str)] = &[
    ("insert_quorum", "auto"),
    // Reads go to the replica that took the inserts, unless it has fallen behind.
    ("load_balancing", "in_order"),
    ("prefer_localhost_replica", "0"),
    ("max_replica_delay_for_distributed_queries", "1"),
];

/// A replica that lacks an insert refuses to read. That works only if inserts are serial.
const IN_TURNS: &[(&str, &str)] = &[
    ("insert_quorum_parallel", "0"),
    ("select_sequential_consistency", "1"),
];

/// With many writers, serial quorum inserts would fail whenever two overlapped. And a sequentially
/// consistent read stops at the last serial insert, so it would hide parallel ones.
const SIDE_BY_SIDE: &[(&str, &str)] = &[
    ("insert_quorum_parallel", "1"),
    ("select_sequential_consistency", "0"),
];

/// In ClickHouse Cloud each request may reach another replica, which this brings up to date first.
/// A plain MergeTree ignores it.
const BEHIND_A_BALANCER: &[(&str, &str)] = &[("select_sequential_consistency", "1")];

impl Topology {
    /// For every read and insert. `insert_timeout` is how long we wait for one.
    pub fn settings(
        self,
        writers: Writers,
        insert_timeout: Duration,
    ) -> Vec<(&'static str, String)> {
        let fixed: &[_] = match (self, writers) {
            (Self::Single, _) => &[BEHIND_A_BALANCER],
            (Self::Shards, _) => &[SHARDED],
            (Self::Replicas, Writers::One) => &[SHARDED, REPLICATED, IN_TURNS],
            (Self::Replicas, Writers::Many) => &[SHARDED, REPLICATED, SIDE_BY_SIDE],
        };
        let fixed = fixed.iter().copied().flatten();
        let mut settings = Vec::from_iter(fixed.map(|(name, value)| (*name, (*value).to_owned())));
        if self == Self::Replicas {
            // ClickHouse gives up before we do, so that its error says why and retries do not pile up.
            let millis = (insert_timeout / 2).as_millis();
            settings.push(("insert_quorum_timeout", millis.to_string()));
        }
        settings
    }
}
