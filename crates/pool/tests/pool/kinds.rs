//! The ways to submit a task behind one face, so that a test can go through them all.

use std::mem::take;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use weir_pool::{CancelToken, Group, Handle, Refusal, Submitter};

use crate::rig::LONG;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    Handle,
    Token,
    Group,
    LimitedGroup,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::Plain,
        Self::Handle,
        Self::Token,
        Self::Group,
        Self::LimitedGroup,
    ];
    pub const CANCELLABLE: [Self; 4] = [Self::Handle, Self::Token, Self::Group, Self::LimitedGroup];
    pub const AWAITABLE: [Self; 3] = [Self::Handle, Self::Group, Self::LimitedGroup];
}

/// Submits tasks of one kind, and cancels or waits for them together.
#[derive(Clone)]
pub struct Tasks {
    pub pool: Submitter,
    kind: Kind,
    token: CancelToken,
    group: Option<Group>,
    handles: Arc<Mutex<Vec<Handle<()>>>>,
}

impl Tasks {
    /// A group is made here, so it matters whether this thread is a worker.
    pub fn new(pool: &Submitter, kind: Kind) -> Self {
        let group = match kind {
            Kind::Group => Some(pool.group()),
            Kind::LimitedGroup => Some(pool.group().limit(2)),
            _ => None,
        };
        Self {
            pool: pool.clone(),
            kind,
            token: CancelToken::new(),
            group: group.map(|group| group.build().unwrap()),
            handles: Arc::default(),
        }
    }

    #[track_caller]
    pub fn submit(&self, task: impl FnOnce() + Send + 'static) {
        self.offer(task, LONG).unwrap();
    }

    pub fn try_submit(&self, task: impl FnOnce() + Send + 'static) -> Result<(), Refusal> {
        self.offer(task, Duration::ZERO)
    }

    fn offer(&self, task: impl FnOnce() + Send + 'static, wait: Duration) -> Result<(), Refusal> {
        let options = self.pool.task().timeout(wait);
        match (self.kind, &self.group) {
            (_, Some(group)) => group.submit_timeout(job(task), wait).map_err(|e| e.kind()),
            (Kind::Handle, _) => {
                let handle = options.spawn(task).map_err(|e| e.kind())?;
                self.handles.lock().unwrap().push(handle);
                Ok(())
            }
            (Kind::Token, _) => (options.token(&self.token).submit(task)).map_err(|e| e.kind()),
            _ => self.pool.submit_timeout(task, wait).map_err(|e| e.kind()),
        }
    }

    /// Cancels them all. Plain tasks are out of its reach.
    pub fn cancel(&self) {
        self.token.cancel();
        self.group.iter().for_each(Group::cancel);
        for handle in self.take_handles() {
            handle.cancel();
        }
    }

    /// Waits for the handles or the group, and returns whether every task ran.
    pub fn wait(&self) -> bool {
        let handles = self.take_handles().into_iter();
        let lost = handles.filter_map(|handle| handle.wait().err()).count();
        self.group.iter().all(|group| group.wait().is_ok()) && lost == 0
    }

    fn take_handles(&self) -> Vec<Handle<()>> {
        take(&mut self.handles.lock().unwrap())
    }
}

/// Makes a group's job of a task.
pub fn job<E>(task: impl FnOnce() + Send) -> impl FnOnce() -> Result<(), E> + Send {
    move || {
        task();
        Ok(())
    }
}
