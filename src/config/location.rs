//! One database, the URLs that lead to it, and the cluster that it is spread over, if any.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

use super::address::Address;
use super::spelling;

const MAX_URLS: usize = 64;

#[derive(Clone)]
pub struct Location {
    /// At least one, in the order in which they are tried.
    addresses: Vec<Address>,
    pub cluster: Option<Cluster>,
}

#[derive(Clone, PartialEq)]
pub struct Cluster {
    /// As in ClickHouse's `remote_servers`. It needs no escaping.
    pub name: String,
    /// With Keeper: Replicated tables, made `ON CLUSTER`.
    pub replicated: bool,
}

impl Location {
    fn of<'a>(urls: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let (mut addresses, mut clusters) = (Vec::<Address>::new(), Vec::new());
        for url in urls {
            if url.ends_with(',') {
                return Err("a ClickHouse URL ends in a comma: remove it, or write %2C if it is part of the database's name".into());
            }
            let (url, options) = url.split_once('?').unwrap_or((url, ""));
            clusters.extend(cluster(options)?);
            addresses.push(url.parse().map_err(|bad| format!("{bad}"))?);
        }
        if !(1..=MAX_URLS).contains(&addresses.len()) {
            return Err(format!("give from 1 to {MAX_URLS} ClickHouse URLs"));
        }
        let database = &addresses[0].database;
        if addresses.iter().any(|other| other.database != *database) {
            return Err("the ClickHouse URLs of a list must name the same database".into());
        }
        clusters.dedup();
        if clusters.len() > 1 {
            return Err("the ClickHouse URLs of a list differ in what follows their ?".into());
        }
        let cluster = clusters.pop();
        Ok(Self { addresses, cluster })
    }

    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    pub fn database(&self) -> &str {
        &self.addresses[0].database
    }

    /// Another database on the same servers.
    pub fn with_database(&self, database: &str) -> Self {
        let mut other = self.clone();
        for address in &mut other.addresses {
            address.database = database.to_owned();
        }
        other
    }

    /// Whether some URL leads to both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_shared = |own: &Address| other.addresses.iter().any(|other| other.url == own.url);
        self.database() == other.database() && self.addresses.iter().any(is_shared)
    }
}

/// Errors never quote `options`, which may be the rest of a password.
fn cluster(options: &str) -> Result<Option<Cluster>, String> {
    let (mut name, mut replicated) = (None, false);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    for option in options.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=') {
            Some(("cluster", text)) if !text.is_empty() && text.chars().all(is_plain) => {
                name = Some(text.to_owned());
            }
            Some(("replicated", flag @ ("true" | "false"))) => replicated = flag == "true",
            _ => {
                return Err("after its ?, a ClickHouse URL takes only cluster=NAME and \
                            replicated=true; a password must percent-encode a ?"
                    .into());
            }
        }
    }
    if replicated && name.is_none() {
        return Err("replicated=true in a ClickHouse URL needs cluster=NAME too".into());
    }
    Ok(name.map(|name| Cluster { name, replicated }))
}

impl From<Address> for Location {
    fn from(address: Address) -> Self {
        Self {
            addresses: vec![address],
            cluster: None,
        }
    }
}

/// Several URLs are separated by commas. A comma that no scheme follows is part of a password.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let (mut urls, mut start) = (Vec::new(), 0);
    for (comma, _) in text.match_indices(',') {
        let scheme = text[comma + 1..].trim_start().split_once("://");
        if scheme.is_some_and(|(scheme, _)| scheme.chars().all(char::is_alphabetic)) {
            urls.push(&text[start..comma]);
            start = comma + 1;
        }
    }
    urls.push(&text[start..]);
    urls.into_iter()
        .map(spelling::trim)
        .filter(|url| !url.is_empty())
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::of(split(text))
    }
}

impl<'de> Deserialize<'de> for Location {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a ClickHouse URL, or a list of them")]
        enum Written {
            Text(String),
            List(Vec<String>),
        }
        match Written::deserialize(input)? {
            Written::Text(text) => text.parse(),
            Written::List(urls) => Self::of(urls.iter().flat_map(|entry| split(entry))),
        }
        .map_err(de::Error::custom)
    }
}

/// Without the passwords.
impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses = Vec::from_iter(self.addresses.iter().map(Address::to_string));
        write!(out, "{}", addresses.join(", "))?;
        match &self.cluster {
            Some(cluster) => write!(out, " (cluster {})", cluster.name),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_split_only_between_urls_and_names_its_cluster_once() {
        let text = "http://u:a,b@one:1/db?cluster=main&replicated=true, https://u:c@two:2/db";
        let location: Location = text.parse().unwrap();
        assert_eq!(location.addresses[0].password, "a,b");
        assert_eq!(
            location.to_string(),
            "http://one:1/db, https://two:2/db (cluster main)"
        );
        assert!(location.cluster.unwrap().replicated);
    }

    #[test]
    fn a_bad_list_is_refused_with_its_cause_and_without_the_password() {
        for (text, cause) in [
            ("http://u:secret@a/x,http://b/y", "the same database"),
            ("http://a?cluster=x,http://b?cluster=y", "differ"),
            ("http://a?cluster=it's", "cluster=NAME"),
            ("http://a?replicated=true", "needs cluster"),
            ("http://u:my?secret@a", "percent-encode"),
            ("http://a,tcp://u:secret@b", "HTTP interface"),
        ] {
            let error = text.parse::<Location>().err().unwrap();
            assert!(error.contains(cause), "{error}");
            assert!(!error.contains("secret"), "{error}");
        }
        assert!(Location::of([].into_iter()).is_err());
    }
}
