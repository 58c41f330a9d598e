//! ClickHouse's versions: which are supported, and which settings each has.

use std::fmt;

use super::error::Error;

/// The year and month of a release.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Version(pub u32, pub u32);

/// The oldest that the tests run on.
pub const OLDEST_SUPPORTED: Version = Version(25, 8);

/// The settings of queries and tables that we use and [`OLDEST_SUPPORTED`] lacks, each with the
/// release that brought it. They only turn off what that release added, so older ones need none.
const LATER_SETTINGS: &[(&str, Version)] = &[
    ("auto_statistics_types", Version(25, 10)),
    ("string_serialization_version", Version(25, 10)),
    ("use_skip_indexes_on_data_read", Version(25, 9)),
    ("use_top_k_dynamic_filtering", Version(25, 12)),
];

impl Version {
    /// Reads the answer of `version()`, and refuses a server that is too old.
    pub fn supported(text: &str) -> Result<Self, Error> {
        let mut numbers = text.split('.').map_while(|number| number.parse().ok());
        let (Some(year), Some(month)) = (numbers.next(), numbers.next()) else {
            return Err(Error::Unreadable(format!("{text:?} is not a version")));
        };
        if Self(year, month) < OLDEST_SUPPORTED {
            return Err(Error::Unfit(format!(
                "this is ClickHouse {text}, and spanhouse needs {OLDEST_SUPPORTED} or later"
            )));
        }
        Ok(Self(year, month))
    }

    pub fn has_setting(self, name: &str) -> bool {
        let is_later = |(later, since): &(&str, Self)| *later == name && *since > self;
        !LATER_SETTINGS.iter().any(is_later)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn months_compare_as_numbers_and_a_vendors_suffix_is_ignored() {
        let version = Version::supported("25.10.1.3.altinitystable").unwrap();
        assert!(version.has_setting("auto_statistics_types"));
        let version = Version::supported("25.9.2.1").unwrap();
        assert!(!version.has_setting("auto_statistics_types"));
        assert!(version.has_setting("max_threads"));
        assert!(Version::supported("25.3.14.14").is_err());
    }
}
