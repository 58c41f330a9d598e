//! A ClickHouse database's address and credentials.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use url::Url;

pub const DEFAULT_DATABASE: &str = "spanhouse";

#[derive(Clone)]
pub struct Address {
    /// Scheme, host and port only.
    pub url: Url,
    pub database: String,
    pub user: String,
    pub password: String,
    /// The user and password with which the dictionary reads its table, if not those above.
    pub dictionary_login: Option<(String, String)>,
}

/// Never quotes the URL, which holds a password.
#[derive(Debug, thiserror::Error)]
#[error("the ClickHouse URL {0}; write it as http[s]://user:password@host:port/database")]
pub struct BadAddress(String);

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let bad = |why: &str| BadAddress(why.to_owned());
        let mut url = Url::parse(text).map_err(|why| bad(&format!("cannot be read ({why})")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("must name ClickHouse's HTTP interface"));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(bad("has a ? or a #, which a password must percent-encode"));
        }
        let decode = |part: &str, default: &str| match part {
            "" => default.to_owned(),
            part => percent_decode_str(part).decode_utf8_lossy().into_owned(),
        };
        let database = decode(url.path().trim_matches('/'), DEFAULT_DATABASE);
        let user = decode(url.username(), "default");
        let password = decode(url.password().unwrap_or_default(), "");
        url.set_path("");
        let cleared = url.set_username("").and(url.set_password(None));
        cleared.map_err(|()| bad("has no host"))?;
        Ok(Self {
            url,
            database,
            user,
            password,
            dictionary_login: None,
        })
    }
}

/// Without the password.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.url, self.database)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_decoded_and_the_password_is_never_shown() {
        let address: Address = "https://a%40b:p%2Fw@db.example:8443/my-db".parse().unwrap();
        assert_eq!((&*address.user, &*address.password), ("a@b", "p/w"));
        assert_eq!(address.to_string(), "https://db.example:8443/my-db");

        let address: Address = "http://localhost:8123".parse().unwrap();
        assert_eq!(
            (&*address.user, &*address.database),
            ("default", "spanhouse")
        );

        let error = "tcp://u:secret@host:9000".parse::<Address>().err().unwrap();
        assert!(!error.to_string().contains("secret"));
    }
}
