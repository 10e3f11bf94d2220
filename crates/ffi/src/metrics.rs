//! Prometheus text for an array of named pools, queues and streams.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, NonNull};

use weir_queue::{Measured, Metrics};

use crate::batch::array;
use crate::error::{Errno, Result, cleared, guard, invalid};
use crate::pool::{pool_t, with_pool};
use crate::queue::handle::{Kind, weir_queue_t};
use crate::stream::buffers::weir_monitor_t;
use crate::stream::publisher::weir_publisher_t;

/// Something to report on. Set `name` and exactly one other field.
#[repr(C)]
#[derive(Debug)]
pub struct weir_named_t {
    /// Any text but "". A byte that is not valid UTF-8 is reported as \xNN.
    pub name: *const c_char,
    pub pool: *mut pool_t,
    pub queue: *mut weir_queue_t,
    /// One of a stream's buffers.
    pub monitor: *const weir_monitor_t,
    /// One that weir_publisher_new made.
    pub publisher: *mut weir_publisher_t,
    /// Must be NULL.
    pub reserved: [*mut c_void; 3],
}

/// A label of your own.
#[repr(C)]
#[derive(Debug)]
pub struct weir_label_t {
    /// It matches `[a-zA-Z_][a-zA-Z0-9_]*`, does not start with two underscores, and is none of
    /// Weir's own: name, reason, quantile, le, key and bound.
    pub name: *const c_char,
    /// Any text; "" leaves the label out. A byte that is not valid UTF-8 is reported as \xNN.
    pub value: *const c_char,
}

/// Something to report on, and the labels to put on all its series, each with a different name.
#[repr(C)]
#[derive(Debug)]
pub struct weir_labelled_t {
    pub source: weir_named_t,
    /// May be NULL if `label_count` is 0.
    pub labels: *const weir_label_t,
    pub label_count: usize,
}

impl weir_labelled_t {
    /// # Safety
    ///
    /// Each pointer is NULL or valid, `labels` for `label_count` elements.
    unsafe fn add_to(&self, metrics: &mut Metrics, index: usize) -> Result {
        let field = format!("sources[{index}].labels");
        let mut texts = Vec::new();
        // SAFETY: the caller's promise.
        unsafe {
            for (at, label) in array(self.labels, self.label_count, &field)?
                .iter()
                .enumerate()
            {
                if label.name.is_null() || label.value.is_null() {
                    return Err(invalid!("{field}[{at}] needs a name and a value"));
                }
                texts.push([label.name, label.value].map(|text| as_text(CStr::from_ptr(text))));
            }
            let labels: Vec<_> = texts
                .iter()
                .map(|[name, value]| (&**name, &**value))
                .collect();
            self.source.add_to(metrics, index, &labels)
        }
    }
}

impl weir_named_t {
    /// # Safety
    ///
    /// Each pointer is NULL or valid.
    unsafe fn add_to(
        &self,
        metrics: &mut Metrics,
        index: usize,
        labels: &[(&str, &str)],
    ) -> Result {
        let unset = [
            self.pool.is_null(),
            self.queue.is_null(),
            self.monitor.is_null(),
            self.publisher.is_null(),
        ];
        if unset.iter().filter(|&&unset| !unset).count() != 1 {
            return Err(invalid!(
                "sources[{index}] needs exactly one of pool, queue, monitor and publisher"
            ));
        }
        if !self.reserved.iter().all(|field| field.is_null()) {
            return Err(invalid!("sources[{index}].reserved must be NULL"));
        }
        if self.name.is_null() {
            return Err(invalid!("sources[{index}].name is NULL"));
        }
        // SAFETY: the caller's promise.
        let name = as_text(unsafe { CStr::from_ptr(self.name) });
        let mut add = |source: &dyn Measured| match metrics.add_labelled(&name, labels, source) {
            Ok(_) => Ok(()),
            Err(error) => Err(invalid!("sources[{index}]: {error}")),
        };
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(queue) = self.queue.as_ref() {
                match &queue.kind {
                    Kind::Queue(ends) => add(&ends.receiver),
                    Kind::Timer(timer) => add(&**timer),
                }
            } else if let Some(monitor) = self.monitor.as_ref() {
                add(&monitor.0)
            } else if !self.publisher.is_null() {
                add(weir_publisher_t::measured(self.publisher)?)
            } else {
                match with_pool(self.pool, |running| add(&running.pool)) {
                    // A scrape may race with a shutdown, and should still report the others.
                    Err(Errno::PIPE) => Ok(()),
                    result => result,
                }
            }
        }
    }
}

/// Spells out what is not UTF-8. One replacement character for all of it would merge names.
fn as_text(name: &CStr) -> String {
    let mut text = String::new();
    for chunk in name.to_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Copies `text`, which has no NUL in it, to memory that the user can `free`.
fn to_malloc(text: &str) -> Result<*mut c_char> {
    // SAFETY: the block, once known not to be NULL, has room for the text and a zero after it.
    unsafe {
        let block = NonNull::new(libc::calloc(text.len() + 1, 1)).ok_or(Errno::NOMEM)?;
        ptr::copy_nonoverlapping(text.as_ptr(), block.as_ptr().cast(), text.len());
        Ok(block.as_ptr().cast())
    }
}

/// Gives the statistics of `count` sources as a string for you to free(). Two sources of one kind
/// may not have the same name. A pool that has been shut down is left out. On Windows that free()
/// must belong to the C runtime that weir.dll was built with.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_metrics_text(
    sources: *const weir_named_t,
    count: usize,
    text: *mut *mut c_char,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let text = cleared(text, "text")?;
        let mut metrics = Metrics::new();
        for (index, source) in array(sources, count, "sources")?.iter().enumerate() {
            source.add_to(&mut metrics, index, &[])?;
        }
        text.write(to_malloc(&metrics.to_string())?);
        Ok(())
    })
}

/// Like weir_metrics_text, with labels of your own. Two sources of one kind may have the same name
/// if their labels differ.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn weir_metrics_text_labelled(
    sources: *const weir_labelled_t,
    count: usize,
    text: *mut *mut c_char,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let text = cleared(text, "text")?;
        let mut metrics = Metrics::new();
        for (index, source) in array(sources, count, "sources")?.iter().enumerate() {
            source.add_to(&mut metrics, index)?;
        }
        text.write(to_malloc(&metrics.to_string())?);
        Ok(())
    })
}
