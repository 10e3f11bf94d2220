//! One consumer of a Redis consumer group.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::streams::{StreamAutoClaimOptions, StreamReadOptions};
use redis::{AsyncTypedCommands, Client, Cmd, RedisResult, Value};

use crate::Fault;
use crate::order::{Entry, Order, Priced};

const ORDERS: &str = "orders";
const DEAD_LETTERS: &str = "orders:dead";
const GROUP: &str = "pricing";
/// A hash from each customer to a percentage.
const DISCOUNTS: &str = "discounts";

/// How long a read waits for new orders. A stop waits for the read, so this delays it.
const BLOCK_MS: usize = 200;

pub struct Broker {
    /// A read that blocks holds up its whole connection, so reads have their own.
    reads: ConnectionManager,
    calls: ConnectionManager,
    name: String,
    claim_after: Duration,
}

impl Broker {
    /// Joins the group, and makes it if this is its first consumer.
    pub async fn join(address: &str, name: &str, claim_after: Duration) -> RedisResult<Self> {
        let client = Client::open(address)?;
        // The pipeline has the timeouts and the retries.
        let config = ConnectionManagerConfig::new()
            .set_response_timeout(None)
            .set_number_of_retries(0);
        let connect = || ConnectionManager::new_with_config(client.clone(), config.clone());
        let (reads, mut calls) = (connect().await?, connect().await?);
        match calls.xgroup_create_mkstream(ORDERS, GROUP, "0").await {
            Err(error) if error.code() != Some("BUSYGROUP") => Err(error),
            _ => Ok(Self {
                reads,
                calls,
                name: name.to_owned(),
                claim_after,
            }),
        }
    }

    /// Takes up to `count` orders: those that a consumer has left unacknowledged for too long, or
    /// else new ones.
    pub async fn read(&self, count: usize) -> Result<Vec<Order>, Fault> {
        let (mut redis, idle_ms) = (self.reads.clone(), self.claim_after.as_millis());
        let options = StreamAutoClaimOptions::default().count(count);
        let claim = Cmd::xautoclaim_options(ORDERS, GROUP, &self.name, idle_ms, "0-0", options);
        let (_, mut entries, _): (Value, Vec<Entry>, Value) = claim.query_async(&mut redis).await?;
        if entries.is_empty() {
            let options = StreamReadOptions::default().group(GROUP, &self.name);
            let options = options.count(count).block(BLOCK_MS);
            let read = Cmd::xread_options(&[ORDERS], &[">"], &options);
            let streams: Vec<(Value, Vec<Entry>)> = read.query_async(&mut redis).await?;
            entries.extend(streams.into_iter().flat_map(|(_, entries)| entries));
        }
        Ok(entries.into_iter().map(Order::new).collect())
    }

    /// It stands for a call to any service. The inner error is the order's, and makes it a dead letter.
    /// The outer is the service's, for which no order is to blame.
    pub async fn discount(&self, customer: &[u8]) -> Result<Result<u64, String>, Fault> {
        let (mut redis, call) = (self.calls.clone(), Cmd::hget(DISCOUNTS, customer));
        let percent: Option<Vec<u8>> = call.query_async(&mut redis).await?;
        Ok(match percent.as_deref().map(String::from_utf8_lossy) {
            Some(text) => (text.parse()).map_err(|error| format!("the discount {text:?}: {error}")),
            None => Err("the customer has no discount".to_owned()),
        })
    }

    /// Copies the orders that have no price to the dead letters, and then acknowledges the batch.
    /// Gives its size.
    pub async fn acknowledge(&self, batch: Arc<[Priced]>) -> Result<usize, Fault> {
        let mut redis = self.calls.clone();
        for Priced { order, cents } in &*batch {
            if let Err(why) = cents {
                let notes = [("dead:id", order.id()), ("dead:error", why)];
                let notes = notes.map(|(name, text)| (name.as_bytes(), text.as_bytes()));
                let fields = Vec::from_iter(order.fields().chain(notes));
                redis.xadd(DEAD_LETTERS, "*", &fields).await?;
            }
        }
        let ids = Vec::from_iter(batch.iter().map(|priced| priced.order.id()));
        redis.xack(ORDERS, GROUP, &ids).await?;
        Ok(batch.len())
    }
}
