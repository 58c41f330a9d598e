//! A pattern of attribute keys in the settings, in which each `*` matches any text.

use memchr::memmem::Finder;

pub struct KeyPattern {
    /// The texts around the stars, so at least one.
    parts: Vec<Finder<'static>>,
}

impl KeyPattern {
    pub fn new(pattern: &str) -> Self {
        let parts = pattern
            .split('*')
            .map(|part| Finder::new(part).into_owned());
        Self {
            parts: parts.collect(),
        }
    }

    /// A searcher for a substring that every matching key contains.
    pub fn clue(&self) -> &Finder<'static> {
        let longest = self.parts.iter().max_by_key(|part| part.needle().len());
        longest.unwrap_or(&self.parts[0])
    }

    pub fn fits(&self, key: &[u8]) -> bool {
        let [first, middle @ .., last] = &self.parts[..] else {
            return key == self.parts[0].needle();
        };
        let inside = key.strip_prefix(first.needle());
        let Some(mut rest) = inside.and_then(|rest| rest.strip_suffix(last.needle())) else {
            return false;
        };
        for part in middle {
            let Some(at) = part.find(rest) else {
                return false;
            };
            rest = &rest[at + part.needle().len()..];
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_fits_any_text_wherever_it_stands() {
        for (pattern, fitting, other) in [
            ("a.b", "a.b", "a.bc"),
            ("a.*", "a.", "xa.b"),
            ("*.b", "a.b", "a.bx"),
            ("**pass*", "my.password", "pas"),
            (
                "gen_ai.*.content",
                "gen_ai.prompt.0.content",
                "gen_ai.content",
            ),
            ("a*b*c*d", "a-b-c-d", "a-c-b-d"),
        ] {
            let key = KeyPattern::new(pattern);
            assert!(
                key.fits(fitting.as_bytes()) && !key.fits(other.as_bytes()),
                "{pattern}"
            );
            assert!(key.clue().find(fitting.as_bytes()).is_some(), "{pattern}");
        }
        assert!(KeyPattern::new("*").fits(b""));
    }
}
