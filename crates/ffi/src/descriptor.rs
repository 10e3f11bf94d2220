//! Giving descriptors to C, on the systems that have them.

/// The number of the descriptor that `$open` gives. On Windows it is not compiled, and the result is
/// `ENOTSUP`.
macro_rules! descriptor {
    ($owner:ident => $open:expr) => {{
        #[cfg(unix)]
        let number = ($open.map(|fd| std::os::fd::AsRawFd::as_raw_fd(&fd)))
            .map_err($crate::error::Errno::from);
        #[cfg(not(unix))]
        let (number, _) = (Err($crate::error::Errno::new(libc::ENOTSUP)), $owner);
        number
    }};
}
pub(crate) use descriptor;
