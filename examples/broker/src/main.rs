//! Prices the orders in a Redis stream. Start as many of these as you like: they share the work.
//!
//! This file is the pipeline. The others are what it calls: the broker, and the store for its results.

mod broker;
mod order;
mod store;

use std::future::ready;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use redis::{RedisError, RetryMethod};
use tokio::signal::unix::{SignalKind, signal};
use weir_pool::Pool;
use weir_stream::{Error, Flow, Retry, from_iter, from_stream, range};

use crate::broker::Broker;
use crate::order::Priced;
use crate::store::Store;

const USAGE: &str = "usage: weir-broker redis://HOST:PORT NAME DIRECTORY [CLAIM_AFTER_SECONDS]";

// With one page at each end of `flat_map`, and one batch in each of the last three stages, these
// bound what a process has read and not acknowledged.
const PAGE: usize = 100;
const LOOKUPS: usize = 64;
const PRICINGS: usize = 256;
const BATCH: usize = 500;

const BATCH_WAIT: Duration = Duration::from_millis(50);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Redis(#[from] RedisError),
    #[error("cannot write a batch: {0}")]
    Store(std::io::Error),
}

/// Says whether an error may pass by itself, and logs it if so.
fn may_pass(error: &Error<Fault>) -> bool {
    let may_pass = match error {
        Error::Failed(Fault::Redis(error)) => {
            error.is_io_error() || matches!(error.retry_method(), RetryMethod::WaitAndRetry)
        }
        _ => true,
    };
    if may_pass {
        eprintln!("trying again: {error}");
    }
    may_pass
}

async fn run(broker: &Broker, store: &Store, stop: impl Future) -> anyhow::Result<()> {
    let pool = Pool::bounded(0, 1)?;
    // About a minute in all, which outlasts a restart of the server.
    let retry = Retry::new(90, Duration::from_millis(10), Duration::from_secs(1))?;
    let mut acknowledged = 0;

    let end = range(0_u64..)
        // The stop comes before the read, so whatever has been read goes through to the end.
        .take_until(from_stream(futures::stream::once(stop)))
        .try_map_async(1, |_| broker.read(PAGE))?
        .timeout(CALL_TIMEOUT)?
        .retry_if(retry, may_pass)
        .flat_map(|page| from_iter(page).map_err(|never| match never {}))
        // These results come in the order of the stream, so each customer's do.
        .try_map_async(LOOKUPS, |order| async move {
            let discount = broker.discount(order.customer()).await?;
            Ok((order, discount))
        })?
        .timeout(CALL_TIMEOUT)?
        .retry_if(retry, may_pass)
        .par_map_by_key(
            &pool,
            PRICINGS,
            |(order, _)| order.customer().to_vec(),
            |(order, discount)| order.price(discount),
        )?
        .chunks_timeout(BATCH, BATCH_WAIT)?
        // Each attempt gets a clone of its item.
        .map(Arc::<[Priced]>::from)
        .try_map_async(1, |batch| store.write(batch))?
        .retry_if(retry, may_pass)
        .try_map_async(1, |batch| broker.acknowledge(batch))?
        .timeout(CALL_TIMEOUT)?
        .retry_if(retry, may_pass)
        .for_each_async(1, |count| {
            acknowledged += count;
            ready(())
        })?
        .await;

    eprintln!("acknowledged {acknowledged} orders");
    Ok(end.map_err(Error::with_source)?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (mut term, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let mut stop = std::pin::pin!(async {
        tokio::select! {
            _ = term.recv() => {}
            _ = interrupt.recv() => {}
        }
    });

    let arguments = std::env::args_os().skip(1).map(|text| text.into_string());
    let arguments: Vec<String> = arguments.collect::<Result<_, _>>().ok().context(USAGE)?;
    let (address, name, directory, claim_after) = match &arguments[..] {
        [address, name, directory] => (address, name, directory, "120"),
        [address, name, directory, seconds] => (address, name, directory, &**seconds),
        _ => bail!(USAGE),
    };
    let claim_after: std::num::NonZero<u32> = claim_after
        .parse()
        .context("CLAIM_AFTER_SECONDS must be a whole number above 0")?;
    let claim_after = Duration::from_secs(claim_after.get().into());

    let store = Store::open(PathBuf::from(directory))
        .with_context(|| format!("cannot use the directory {directory}"))?;
    let broker = tokio::select! {
        broker = Broker::join(address, name, claim_after) => broker.context("cannot join the group")?,
        () = &mut stop => return Ok(()),
    };
    run(&broker, &store, stop).await
}
