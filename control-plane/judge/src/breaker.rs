//! Stops asking a judge that keeps failing, so that calls do not each wait out its deadline.

use std::time::{Duration, Instant};

const FAILURES_TO_OPEN: u32 = 3;
const REST: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default)]
pub struct Breaker {
    failures: u32,
    open_until: Option<Instant>,
}

impl Breaker {
    /// After a rest, one call goes through as a trial, and the next rest begins.
    pub fn admits(&mut self, now: Instant) -> bool {
        let resting = self.open_until.is_some_and(|until| now < until);
        if !resting {
            self.open_until = self.open_until.map(|_| now + REST);
        }
        !resting
    }

    pub fn note(&mut self, answered: bool, now: Instant) {
        self.failures = if answered { 0 } else { self.failures.saturating_add(1) };
        self.open_until = (self.failures >= FAILURES_TO_OPEN).then(|| now + REST);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_after_three_failures_and_closes_after_one_good_trial() {
        let (mut breaker, start) = (Breaker::default(), Instant::now());
        for _ in 0..3 {
            assert!(breaker.admits(start));
            breaker.note(false, start);
        }
        assert!(!breaker.admits(start));
        assert!(breaker.admits(start + REST) && !breaker.admits(start + REST));
        breaker.note(true, start + REST);
        assert!(breaker.admits(start + REST) && breaker.admits(start + REST));
    }
}
