//! The keys of a fair pool: keyed tasks that audit their order and the key's limit, and changes of
//! weights and names beside them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use futures::executor::block_on;
use weir_pool::{Builder, CancelToken, Error, Submitter};

use crate::book::{Fate, Records};
use crate::dice::Dice;
use crate::pools::check_outcome;

/// The keys below this are shared by all of a round's threads.
const SHARED: usize = 4;

/// How a round's pool treats keys, and how many tasks of each shared key are running.
#[derive(Default)]
pub struct Keys {
    pub is_fair: bool,
    limit: Option<usize>,
    running: [AtomicUsize; SHARED],
}

impl Keys {
    pub fn new(dice: &mut Dice) -> Self {
        let is_fair = dice.one_in(3);
        Self {
            is_fair,
            limit: dice
                .pick(&[None, Some(1), Some(1), Some(2)])
                .filter(|_| is_fair),
            ..Self::default()
        }
    }

    pub fn configure(&self, builder: Builder) -> Builder {
        (self.limit.into_iter()).fold(builder.fair(self.is_fair), Builder::key_limit)
    }

    pub fn meddle(&self, dice: &mut Dice, pool: &Submitter) {
        let key = dice.below(SHARED) as u64;
        let result = match dice.below(4) {
            0 => pool.set_key_weight(key, dice.pick(&[1, 1, 3, u32::MAX])),
            1 => pool.set_key_name(
                key,
                Some(key.to_string().as_str()).filter(|_| dice.one_in(2)),
            ),
            _ => pool.top_keys(SHARED).map(|top| {
                let most = self.limit.unwrap_or(usize::MAX) as u64;
                assert!(
                    top.iter().all(|load| load.key == 0 || load.running <= most),
                    "{top:?}"
                );
            }),
        };
        match self.is_fair {
            true => result.unwrap(),
            false => assert!(matches!(result, Err(Error::Invalid(_))), "{result:?}"),
        }
    }

    /// Checks that no key of a pool that is over holds a task.
    pub fn audit(&self, pool: &Submitter) {
        assert_eq!(pool.top_keys(1).unwrap_or_default(), []);
        for stats in (0..SHARED as u64).filter_map(|key| pool.key_stats(key).ok()) {
            assert_eq!(stats.running, 0, "{stats:?}");
        }
    }

    /// Submits `run` under shared keys and under keys that are used once. A pool that is not fair hands
    /// them back.
    pub fn submit(self: &Arc<Self>, dice: &mut Dice, run: Records, pool: &Submitter) {
        let (token, mut handles) = (CancelToken::new(), Vec::new());
        // For each shared key, the index in `run` of the last task that started.
        let latest = Arc::new([const { AtomicUsize::new(0) }; SHARED]);
        for (index, record) in run.iter().enumerate() {
            let key = if dice.one_in(4) {
                dice.below(1 << 30)
            } else {
                dice.below(SHARED)
            };
            let (options, is_delayed) = (pool.task().key(key as u64), dice.one_in(8));
            let options = match dice.below(6) {
                _ if is_delayed => options.delay(dice.moment()),
                0 => options.deadline(Instant::now() + dice.moment()),
                1 => options.timeout(dice.moment()),
                2 => options.token(&token),
                _ => options,
            };
            let (item, keys, latest) = (record.item(), Arc::clone(self), Arc::clone(&latest));
            let task = move || {
                let Some(limit) = keys.limit.filter(|_| (1..SHARED).contains(&key)) else {
                    return item.run();
                };
                assert!(
                    keys.running[key].fetch_add(1, Relaxed) < limit,
                    "over the key's limit"
                );
                if limit == 1 && !is_delayed {
                    assert!(
                        latest[key].swap(index, Relaxed) <= index,
                        "out of the key's order"
                    );
                }
                item.run();
                if index % 8 == 0 {
                    thread::yield_now();
                }
                keys.running[key].fetch_sub(1, Relaxed);
            };
            match dice.below(3) {
                0 => Fate::Refused.befall(options.submit(task)),
                1 => Fate::Refused.befall(block_on(options.submit_async(task))),
                _ => match options.spawn(task) {
                    Ok(handle) => handles.push((handle, record)),
                    Err(refused) => Fate::Refused.befall(refused),
                },
            }
        }
        if dice.one_in(3) {
            token.cancel();
        }
        for (handle, record) in handles {
            if dice.one_in(4) {
                handle.cancel();
            }
            check_outcome(handle.wait(), record);
        }
    }
}
