//! What users can set and ask about the keys of a [fair](crate::Builder::fair) pool.

use std::cmp::Reverse;

use crate::{Error, Stats, Submitter};

/// What one key holds now. See [`Submitter::top_keys`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyLoad {
    /// The key.
    pub key: u64,
    /// Its tasks that are waiting.
    pub queued: u64,
    /// Its tasks that are running. One may still count for a moment after its handle has finished.
    pub running: u64,
}

impl Submitter {
    fn check_fair(&self) -> Result<(), Error> {
        self.core.check_process()?;
        match self.core.sched.is_fair {
            true => Ok(()),
            false => Err(Error::Invalid("key: the pool was not made fair")),
        }
    }

    /// Gives `key` `weight` times the workers' time that a key gets by default. The pool remembers
    /// the key until its weight is 1 again.
    ///
    /// ```
    /// let pool = weir_pool::Pool::builder().fair(true).build()?;
    /// pool.set_key_weight(7, 3)?;
    /// pool.task().key(7).submit(|| println!("for a customer who pays more"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The weight is zero, or the pool is not [fair](crate::Builder::fair).
    pub fn set_key_weight(&self, key: u64, weight: u32) -> Result<(), Error> {
        self.check_fair()?;
        if weight == 0 {
            return Err(Error::Invalid("a key's weight must be at least 1"));
        }
        self.core.sched.set_weight(key, weight);
        Ok(())
    }

    /// Gives `key` a name, which may be any text, and counters of its own, for
    /// [`key_stats`](Self::key_stats) and for [`Metrics`](crate::Metrics). They start with the tasks
    /// that it has waiting, and go on under a new name. `None` takes the name and the counters away.
    ///
    /// Only named keys are counted apart, so clients that invent keys cannot make the metrics grow.
    ///
    /// ```
    /// let pool = weir_pool::Pool::builder().fair(true).build()?;
    /// pool.set_key_name(7, Some("acme"))?;
    /// pool.task().key(7).spawn(|| ())?.wait()?;
    /// assert_eq!(pool.key_stats(7)?.completed, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The name is empty, another key has it, or the pool is not [fair](crate::Builder::fair).
    pub fn set_key_name(&self, key: u64, name: Option<&str>) -> Result<(), Error> {
        self.check_fair()?;
        if name == Some("") {
            return Err(Error::Invalid("a key's name must not be empty"));
        }
        match self.core.sched.set_name(key, name) {
            true => Ok(()),
            false => Err(Error::Invalid("another key has that name")),
        }
    }

    /// The counters of a [named](Self::set_key_name) key, as [`stats`](Self::stats) has them for the
    /// pool. `limit` is the key's own, `workers` is the pool's, and every task is timed.
    ///
    /// # Errors
    ///
    /// The key has no name, or the pool is not [fair](crate::Builder::fair).
    pub fn key_stats(&self, key: u64) -> Result<Stats, Error> {
        self.check_fair()?;
        let named = self.core.sched.named(Some(key)).pop();
        let named = named.ok_or(Error::Invalid("only a key that has a name has counters"))?;
        Ok(Stats {
            scheduled: self.core.sched.scheduled_for(named.key),
            workers: self.core.workers.count() as u64,
            ..Stats::of_key(&named)
        })
    }

    /// The `count` keys, named or not, that have the most tasks waiting and running, the most first.
    /// It takes time in proportion to the keys that have any.
    ///
    /// # Errors
    ///
    /// The pool is not [fair](crate::Builder::fair).
    pub fn top_keys(&self, count: usize) -> Result<Vec<KeyLoad>, Error> {
        self.check_fair()?;
        let mut loads = self.core.sched.loads();
        loads.sort_unstable_by_key(|&(key, queued, running)| (Reverse(queued + running), key));
        let describe = |(key, queued, running)| KeyLoad {
            key,
            queued: queued as u64,
            running: running as u64,
        };
        Ok(loads.into_iter().take(count).map(describe).collect())
    }
}
