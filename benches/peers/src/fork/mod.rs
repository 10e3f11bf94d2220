//! The contenders of the `fork` cells, other than Weir from Rust. `threads` counts the caller.

pub mod c;
pub mod rust;
