//! The pools and queues that Weir is compared with, each set up as its documentation recommends.
//!
//! The workloads are instantiated for them here, apart from Weir's contenders, so that a change to
//! Weir recompiles none of this. That goes for the contenders that load `libweir.so` too.

pub mod c;
mod channel_pools;
pub mod checksum;
pub mod fork;
pub mod libweir;
pub mod pools;
pub mod queues;
