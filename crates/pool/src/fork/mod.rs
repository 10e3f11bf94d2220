//! Forks: calls in which the calling thread does the work, and idle workers may take a part of it.

mod join;
mod loops;
mod map;
mod per_thread;

pub use per_thread::PerThread;

use crate::offers::Lost;

impl Lost {
    #[cold]
    fn panic(self) -> ! {
        panic!("the process was forked while another thread had a part of this call's work");
    }
}
