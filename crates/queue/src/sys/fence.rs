//! A fence on every thread of the process, which lets the frequent side of a protocol go without.

use super::platform;

/// Shows that this process can make all its threads execute a fence.
#[derive(Clone, Copy, Debug)]
pub struct Fence(());

impl Fence {
    /// For tests and models, which supply the fence themselves.
    pub const PRETEND: Self = Self(());

    /// Call this before starting threads: a process's first registration takes milliseconds if it
    /// has several. Later ones return at once, so each pool asks for itself, and nothing that is
    /// remembered goes stale through a fork or a new sandbox.
    pub fn register() -> Option<Self> {
        platform::register_fence().then_some(Self(()))
    }

    /// Returns whether every thread has executed a full fence during the call.
    pub fn everywhere() -> bool {
        platform::fence_everywhere()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registered_fence_works() {
        assert_eq!(Fence::register().is_some(), Fence::everywhere());
    }
}
