//! How often an item is tried, and how long it waits in between.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::BuildError;
use crate::op::pace::YEAR;

/// How often a failing item is tried, for [`ParMap::retry`](crate::ParMap::retry) and
/// [`MapAsync::retry`](crate::MapAsync::retry).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    attempts: u32,
    first_delay: Duration,
    max_delay: Duration,
}

impl Retry {
    /// Up to `attempts` in all, counting the first. The delay starts at `first_delay`, doubles with
    /// each failure, and never exceeds `max_delay`. Each wait is a random time between half of the
    /// delay and all of it, so items that failed together do not come back together.
    ///
    /// # Errors
    ///
    /// If any argument is zero.
    pub fn new(
        attempts: u32,
        first_delay: Duration,
        max_delay: Duration,
    ) -> Result<Self, BuildError> {
        Ok(Self {
            attempts: BuildError::if_zero(attempts, "the number of attempts")?,
            first_delay: BuildError::if_zero(first_delay, "the first delay")?,
            max_delay: BuildError::if_zero(max_delay, "the maximum delay")?.min(YEAR),
        })
    }

    /// How long to wait after so many `failures`, unless they were all the attempts.
    pub(super) fn wait_after(&self, failures: u32) -> Option<Duration> {
        (failures < self.attempts).then(|| {
            // The time tells forked processes apart, which inherit the hasher's keys.
            let random = RandomState::new().hash_one(Instant::now());
            let delay = self.delay_after(failures);
            delay - (delay / 2).mul_f64(random as f64 / u64::MAX as f64)
        })
    }

    fn delay_after(&self, failures: u32) -> Duration {
        // 64 doublings take a nanosecond past a year.
        let doublings = (1..failures).take(64);
        let delay = doublings.fold(self.first_delay, |delay, _| delay.saturating_mul(2));
        delay.min(self.max_delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_cap_and_spread_over_the_upper_half() {
        let ms = Duration::from_millis;
        let retry = Retry::new(1000, ms(10), ms(50)).unwrap();
        for (failures, delay) in [(1, 10), (2, 20), (3, 40), (4, 50), (999, 50)] {
            let waits = Vec::from_iter((0..1000).map(|_| retry.wait_after(failures).unwrap()));
            let (least, most) = (waits.iter().min().unwrap(), waits.iter().max().unwrap());
            assert!((ms(delay) / 2..ms(delay) * 6 / 10).contains(least));
            assert!((ms(delay) * 9 / 10..=ms(delay)).contains(most));
        }
        assert_eq!(retry.wait_after(1000), None);
    }

    #[test]
    fn extreme_delays_can_be_added_to_the_time() {
        for first_delay in [Duration::from_nanos(1), Duration::MAX] {
            let retry = Retry::new(u32::MAX, first_delay, Duration::MAX).unwrap();
            let wait = retry.wait_after(u32::MAX - 1).unwrap();
            assert!((YEAR / 2..=YEAR).contains(&wait));
        }
    }
}
