//! The sources that Weir pulls from.

use std::ffi::{c_int, c_void};
use std::ptr;

use weir_stream::{Flow, from_queue, generate, range};

use super::handle::{fallible, weir_stage_t, weir_stream_t};
use super::owned::{Maker, number};
use super::scope::{Scope, Strand};
use crate::error::{cleared, guard, invalid, required};
use crate::queue::handle::weir_queue_t;
use crate::sized;

/// `WEIR_END`, which `weir.h.in` defines so that it has the type `int`.
const END: c_int = c_int::MIN;

/// Makes the next item and returns 0, or returns WEIR_END, or else an error code of your own.
pub type weir_generate_fn =
    Option<unsafe extern "C-unwind" fn(item: *mut *mut c_void, context: *mut c_void) -> c_int>;

/// Makes a stream of the `count` numbers from `first` up, each cast to `void *`. With a count of
/// WEIR_UNLIMITED it goes on as far as INTPTR_MAX.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_range(
    first: isize,
    count: i64,
    stream: *mut *mut weir_stream_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user gave this pointer to be written.
        let stream = unsafe { cleared(stream, "stream") }?;
        let last = match count {
            ..0 => return Err(invalid!("count is {count}; it must be 0 or more")),
            0 => None,
            i64::MAX => Some(isize::MAX),
            _ => {
                let last = isize::try_from(first as i128 + i128::from(count - 1)).ok();
                Some(last.ok_or_else(|| invalid!("count is {count}, which goes past INTPTR_MAX"))?)
            }
        };
        let (first, last) = last.map_or((1, 0), |last| (first, last));
        let source = fallible(range(first..=last).map(number));
        // SAFETY: the user gave this pointer to be written.
        unsafe { weir_stream_t::new(Strand::new(Scope::new()), source, true).hand_out(stream) };
        Ok(())
    })
}

/// Makes a stream of what `next` makes. It is called only on demand, and not again until its item
/// has been passed on. If it can wait for input, follow it with weir_stream_publish_on on a pool
/// of its own, or results that later stages have finished will wait with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_generate(
    next: weir_generate_fn,
    stage: *const weir_stage_t,
    stream: *mut *mut weir_stream_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user gave this pointer to be written.
        let stream = unsafe { cleared(stream, "stream") }?;
        let next = required(next, "next")?;
        // SAFETY: the user vouches for the struct.
        let stage = unsafe { sized::read(stage) }?;
        let strand = Strand::new(Scope::new());
        let (maker, context, caller) = (
            Maker::new(&stage, &strand.scope),
            stage.context(),
            strand.clone(),
        );
        let can_share = maker.can_share();
        let source = generate(move || {
            let mut item = ptr::null_mut();
            // SAFETY: the user gave this function for this context.
            match caller.call(|| unsafe { next(&raw mut item, context.get()) }) {
                0 => Some(Ok(maker.own(item))),
                END => None,
                error => Some(Err(error)),
            }
        });
        stage.join(&strand.scope);
        // SAFETY: the user gave this pointer to be written.
        unsafe {
            weir_stream_t::new(strand, source.try_map(|item| item), can_share).hand_out(stream)
        };
        Ok(())
    })
}

/// Makes a stream of a queue's items, which completes when the queue is closed or freed, and
/// empty. An item leaves the queue only on demand, and `stage` then counts as its maker.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_stream_from_queue(
    queue: *mut weir_queue_t,
    stage: *const weir_stage_t,
    stream: *mut *mut weir_stream_t,
) -> c_int {
    guard(|| {
        // SAFETY: the user gave this pointer to be written.
        let stream = unsafe { cleared(stream, "stream") }?;
        // SAFETY: the user vouches for the queue and the struct.
        let (queue, stage) = unsafe { (required(queue.as_ref(), "queue")?, sized::read(stage)?) };
        let receiver = queue.ends()?.receiver.clone();
        let strand = Strand::new(Scope::after(queue.closed));
        let maker = Maker::new(&stage, &strand.scope);
        let can_share = maker.can_share();
        let source = fallible(from_queue(receiver).map(move |item| maker.own(item.take())));
        stage.join(&strand.scope);
        // SAFETY: the user gave this pointer to be written.
        unsafe { weir_stream_t::new(strand, source, can_share).hand_out(stream) };
        Ok(())
    })
}
