//! Keeps a pool's workers busy, so that a job leaves the queue only when the round makes it leave.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use weir_pool::{Group, Submitter};

type Command = Box<dyn FnOnce() + Send>;

/// A worker inside one of the soak's tasks. It goes back to its pool when this is dropped.
#[derive(Debug)]
pub struct HeldWorker(Sender<Command>);

impl HeldWorker {
    /// Holds the next worker that is free, even if the pool is full.
    pub fn new(pool: &Submitter) -> Self {
        // A delayed task is accepted whatever the capacity.
        let options = pool.task().delay(Duration::from_nanos(1));
        Self::start(|task| options.submit(task).unwrap())
    }

    /// Holds a worker inside one of the jobs of `group`. The pool must have room for that job.
    pub fn in_group(group: &Group<()>) -> Self {
        Self::start(|task| {
            let job = || {
                task();
                Ok(())
            };
            group.submit(job).unwrap();
        })
    }

    fn start(submit: impl Fn(Command)) -> Self {
        loop {
            let (commands, inbox) = mpsc::channel::<Command>();
            let (started, has_started) = mpsc::channel();
            submit(Box::new(move || {
                started.send(()).unwrap();
                inbox.into_iter().for_each(|command| command());
            }));
            // Under `max_wait` the task may expire instead, which drops its end of the channel.
            if has_started.recv().is_ok() {
                return Self(commands);
            }
        }
    }

    /// Has the worker call `command`, and waits until that has returned.
    pub fn run(&self, command: impl FnOnce() + Send + 'static) {
        let (done, is_done) = mpsc::channel();
        let command = move || {
            command();
            done.send(()).unwrap();
        };
        self.0.send(Box::new(command)).unwrap();
        is_done.recv().unwrap();
    }
}
