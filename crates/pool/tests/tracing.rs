//! Running tasks in their submitters' spans.
#![cfg(all(feature = "tracing", not(loom)))]

use std::sync::{Once, mpsc};

use tracing::{Span, info_span};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Identity, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use weir_pool::{Handle, Pool};

type Name = Option<&'static str>;

/// A pool of one worker, which so runs any task that it waits for.
fn pool() -> Pool {
    static SUBSCRIBER: Once = Once::new();
    // A registry removes a closed span only if it has a layer.
    let registry = || Registry::default().with(Identity::new());
    SUBSCRIBER.call_once(|| tracing::subscriber::set_global_default(registry()).unwrap());
    Pool::builder().workers(1).carry_span().build().unwrap()
}

fn current() -> Name {
    Span::current().metadata().map(|span| span.name())
}

#[test]
fn a_task_runs_in_its_submitters_span_and_the_next_does_not() {
    let pool = pool();
    let inside = info_span!("request").in_scope(|| pool.spawn(current).unwrap());
    let outside = pool.spawn(current).unwrap();
    assert_eq!(inside.wait().unwrap(), Some("request"));
    assert_eq!(outside.wait().unwrap(), None);
}

#[test]
fn a_waiter_and_the_task_that_it_runs_do_not_see_each_others_spans() {
    let pool = pool();
    let outer = info_span!("outer");
    // Entering no span would not hide the waiter's, nor would entering one that it is already in.
    for span in [info_span!("other"), Span::none(), outer.clone()] {
        let (give, take) = mpsc::channel::<Handle<Name>>();
        let waiter = move || {
            let awaited = || (take.recv().unwrap().wait().unwrap(), current());
            (info_span!("inner").in_scope(awaited), current())
        };
        let waiter = outer.in_scope(|| pool.spawn(waiter).unwrap());
        give.send(span.in_scope(|| pool.spawn(current).unwrap()))
            .unwrap();
        let name = span.metadata().map(|span| span.name());
        assert_eq!(
            waiter.wait().unwrap(),
            ((name, Some("inner")), Some("outer"))
        );
    }
}

#[test]
fn a_span_is_open_until_its_task_has_ended() {
    let (pool, span) = (pool(), info_span!("request"));
    let id = span.id().unwrap();
    let is_open = || {
        tracing::dispatcher::get_default(|subscriber| {
            subscriber
                .downcast_ref::<Registry>()
                .unwrap()
                .span(&id)
                .is_some()
        })
    };
    pool.pause().unwrap();
    span.in_scope(|| pool.submit(|| ()).unwrap());
    drop(span);
    assert!(is_open());
    pool.resume().unwrap();
    pool.wait().unwrap();
    assert!(!is_open());
}
