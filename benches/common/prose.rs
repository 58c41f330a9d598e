//! Seeded text that reads and compresses like English: each word follows the last as it does
//! somewhere in this project's manual.

use std::collections::HashMap;

use fastrand::Rng;

const SOURCES: [&str; 8] = [
    include_str!("../../docs/access.md"),
    include_str!("../../docs/architecture.md"),
    include_str!("../../docs/cluster.md"),
    include_str!("../../docs/glossary.md"),
    include_str!("../../docs/mastra.md"),
    include_str!("../../docs/operations.md"),
    include_str!("../../docs/state.md"),
    include_str!("../../docs/storage.md"),
];

pub struct Prose {
    words: Vec<&'static str>,
    followers: HashMap<&'static str, Vec<&'static str>>,
}

impl Prose {
    pub fn new() -> Self {
        let is_word = |word: &&str| word.chars().any(char::is_alphabetic);
        let words = SOURCES.iter().flat_map(|page| page.split_whitespace());
        let words = Vec::from_iter(words.filter(is_word));
        let mut followers = HashMap::<_, Vec<_>>::new();
        for pair in words.windows(2) {
            followers.entry(pair[0]).or_default().push(pair[1]);
        }
        Self { words, followers }
    }

    pub fn text(&self, rng: &mut Rng, bytes: std::ops::Range<usize>) -> String {
        let (bytes, mut word) = (rng.usize(bytes), "");
        let mut text = String::with_capacity(bytes + 32);
        while text.len() < bytes {
            // The jumps keep it from quoting the manual wherever a word has one follower.
            let followers = self.followers.get(word).filter(|_| rng.u8(..3) > 0);
            let choices = followers.unwrap_or(&self.words);
            word = choices[rng.usize(..choices.len())];
            text.push_str(word);
            text.push(if rng.u8(..60) == 0 { '\n' } else { ' ' });
        }
        text
    }
}
