//! Token counts as a sender gives them, and what they come to whichever way it counts.

/// Input includes the cache's reads and writes, and output includes reasoning.
#[derive(Default, Debug, PartialEq, Clone, Copy)]
pub struct Usage {
    pub input: u32,
    pub output: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    pub reasoning: u32,
}

/// Each count fits in 32 bits, so no sum of them overflows.
#[derive(Default, Clone, Copy)]
pub struct Counts {
    pub input: u64,
    pub output: u64,
    pub total: Option<u64>,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
    /// The sender is known to leave the cache out of the input.
    pub cache_apart: bool,
    /// The sender is known to leave reasoning out of the output.
    pub reasoning_apart: bool,
}

impl Counts {
    pub fn cached(&self) -> u64 {
        self.cache_read + self.cache_write
    }

    /// By how much the reported total exceeds the input and the output.
    pub fn surplus(&self) -> Option<u64> {
        self.total?.checked_sub(self.input + self.output)
    }

    pub fn usage(&self) -> Usage {
        let (cached, reasoning) = (self.cached(), self.reasoning);
        // What the total shows to be apart. Where the two parts are equal, either could be.
        let mut readings = [(false, false), (true, false), (false, true), (true, true)];
        if self.reasoning_apart {
            readings.swap(1, 2);
        }
        let size = |(cache, thinking): (bool, bool)| {
            u64::from(cache) * cached + u64::from(thinking) * reasoning
        };
        let shown = readings
            .into_iter()
            .find(|apart| Some(size(*apart)) == self.surplus());
        let (cache_apart, reasoning_apart) = shown.unwrap_or((false, self.reasoning_apart));
        // Several senders add up the total themselves, so it cannot show that the cache is within.
        let cache_apart = cache_apart || self.cache_apart || cached > self.input;
        let reasoning_apart = reasoning_apart || reasoning > self.output;
        let narrow = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
        Usage {
            input: narrow(self.input + size((cache_apart, false))),
            output: narrow(self.output + size((false, reasoning_apart))),
            cache_read: narrow(self.cache_read),
            cache_write: narrow(self.cache_write),
            reasoning: narrow(reasoning),
        }
    }
}

/// Negative, fractional and missing counts mean unknown, which is not zero.
pub fn count(text: &str) -> Option<u64> {
    let number = amount(text).filter(|number| number.fract() == 0.0)?;
    Some(u64::from(number as u32))
}

/// A finite number that is not negative.
pub fn amount(text: &str) -> Option<f64> {
    let number: f64 = text.trim().parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some(number.abs())
}
