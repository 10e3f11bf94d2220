//! Three consumers and 100,000 orders, on a real server.

mod rig;

use std::collections::{BTreeSet, HashMap};
use std::fs;

use redis::TypedCommands;
use rustix::process::Signal;

use crate::rig::{CUSTOMERS, Consumer, ORDERS, Server, eventually, number, program};

/// What the pipeline's bounds add up to: two pages, the lookups, the pricings and three batches.
const HELD_BY_ONE: u64 = 2 * 100 + 64 + 256 + 3 * 500;

/// Seconds after which a consumer takes over another's orders.
const NEVER: u32 = 3600;
const SOON: u32 = 2;

fn three(server: &Server, claim_after: u32) -> [Consumer; 3] {
    ["a", "b", "c"].map(|name| server.consumer(name, claim_after))
}

fn stop(consumers: &mut [Consumer]) {
    consumers.iter().for_each(|it| it.signal(Signal::TERM));
    for consumer in consumers {
        assert!(consumer.succeeds(), "{}", consumer.log());
    }
}

/// The numbers of the orders that a consumer has written, each of which must have the right price.
fn written(consumer: &Consumer) -> Vec<u64> {
    let check = |line: serde_json::Value| {
        let n = number(line["id"].as_str().unwrap());
        assert_eq!(line["customer"], (n % CUSTOMERS).to_string());
        assert_eq!(line["cents"], n * (100 - n % 100) / 100);
        n
    };
    consumer.lines().into_iter().map(check).collect()
}

fn sorted(consumers: &[Consumer]) -> Vec<u64> {
    let mut all = Vec::from_iter(consumers.iter().flat_map(written));
    all.sort_unstable();
    all
}

fn expect_each_at_least_once(server: &mut Server, consumers: &[Consumer]) {
    let all = BTreeSet::from_iter(sorted(consumers));
    assert!(all.into_iter().eq(1..=ORDERS));
    assert_eq!(server.ask::<u64>("XLEN orders:dead"), 0);
}

#[test]
fn every_order_is_written_once_and_acknowledged_in_flat_memory() {
    let mut server = Server::with_orders();
    let mut consumers = three(&server, NEVER);
    eventually(|| {
        let (read, pending) = server.progress();
        assert!(pending <= 3 * HELD_BY_ONE, "{pending} are pending");
        (read, pending) == (ORDERS, 0)
    });
    // A third of the orders alone is over 16 MiB.
    let peaks = consumers.each_ref().map(Consumer::peak_kib);
    stop(&mut consumers);
    let mut idle = [server.consumer("idle", NEVER)];
    eventually(|| idle[0].output.exists());
    let least = idle[0].peak_kib();
    stop(&mut idle);
    println!("peak KiB: {peaks:?}, and {least} with no order");
    assert!(peaks.iter().all(|&peak| peak < least + 8 * 1024));

    assert!(sorted(&consumers).into_iter().eq(1..=ORDERS));
    for consumer in &consumers {
        let mut lasts = HashMap::new();
        let in_order = |n: u64| lasts.insert(n % CUSTOMERS, n) < Some(n);
        assert!(written(consumer).into_iter().all(in_order));
    }
    let logs = String::from_iter(consumers.iter().map(Consumer::log));
    assert!(logs.contains("trying again: cannot write a batch"));
}

#[test]
fn while_the_store_is_down_the_backlog_stays_in_redis() {
    let mut server = Server::with_orders();
    let mut consumers = three(&server, NEVER);
    eventually(|| consumers.iter().all(|it| it.output.exists()));
    let away = |consumer: &Consumer| consumer.output.with_extension("away");
    for consumer in &consumers {
        fs::rename(&consumer.output, away(consumer)).unwrap();
    }
    // These take over two seconds, in which a consumer with no bound would read thousands.
    let is_stuck = |consumer: &Consumer| consumer.log().matches("No such file").count() >= 10;
    eventually(|| consumers.iter().all(is_stuck));
    let (read, pending) = server.progress();
    assert!(read < ORDERS && (1..=3 * HELD_BY_ONE).contains(&pending));

    for consumer in &consumers {
        fs::rename(away(consumer), &consumer.output).unwrap();
    }
    eventually(|| server.progress() == (ORDERS, 0));
    stop(&mut consumers);
    expect_each_at_least_once(&mut server, &consumers);
}

#[test]
fn after_sigterm_nothing_is_read_and_unacknowledged() {
    let (mut server, mut stopped) = (Server::with_orders(), Vec::new());
    for round in 0..5 {
        let names = ["a", "b", "c"].map(|name| format!("{name}{round}"));
        let mut consumers = names.each_ref().map(|name| server.consumer(name, NEVER));
        for name in &names {
            eventually(|| server.pending_for(name) > 0);
        }
        stop(&mut consumers);
        stopped.extend(consumers);
        let (read, pending) = server.progress();
        assert!(read < ORDERS && pending == 0, "{read} {pending}");
        assert!(sorted(&stopped).into_iter().eq(1..=read));
    }
}

#[test]
fn the_others_take_over_from_a_consumer_that_is_killed() {
    let mut server = Server::with_orders();
    let mut consumers = three(&server, SOON);
    eventually(|| server.progress().0 > ORDERS / 10 && server.pending_for("a") > 0);
    consumers[0].signal(Signal::KILL);
    assert!(!consumers[0].succeeds());
    eventually(|| server.progress() == (ORDERS, 0));
    stop(&mut consumers[1..]);
    expect_each_at_least_once(&mut server, &consumers);
}

#[test]
fn the_consumers_outlast_a_restart_of_the_server() {
    let mut server = Server::with_orders();
    let mut consumers = three(&server, SOON);
    for name in ["a", "b", "c"] {
        eventually(|| server.pending_for(name) > 0);
    }
    eventually(|| server.progress().0 > ORDERS / 10);
    server.restart(|| eventually(|| consumers.iter().all(|it| it.log().contains("refused"))));
    eventually(|| server.progress() == (ORDERS, 0));
    stop(&mut consumers);
    expect_each_at_least_once(&mut server, &consumers);
}

#[test]
fn an_order_that_always_fails_is_a_dead_letter_and_the_others_go_on() {
    let mut server = Server::with_orders();
    // Each of these customers has 100 orders, all through the stream.
    server.ask::<()>("HDEL discounts 7");
    server.ask::<()>("HSET discounts 8 101 9 much");
    let mut consumers = three(&server, NEVER);
    eventually(|| server.progress() == (ORDERS, 0));
    stop(&mut consumers);

    let is_dead = |n: &u64| (7..=9).contains(&(n % CUSTOMERS));
    let (dead, alive): (Vec<_>, Vec<_>) = (1..=ORDERS).partition(is_dead);
    assert!(sorted(&consumers) == alive);
    let mut letters = Vec::new();
    for letter in server.redis.xrange_all("orders:dead").unwrap().ids {
        let n = number(&letter.get::<String>("dead:id").unwrap());
        let why = ["no discount", "above 100", "much"][(n % CUSTOMERS - 7) as usize];
        assert!(letter.get::<String>("dead:error").unwrap().contains(why));
        assert_eq!(letter.get("cents"), Some(n));
        letters.push(n);
    }
    letters.sort_unstable();
    assert_eq!(letters, dead);
}

#[test]
fn a_service_that_fails_makes_no_dead_letter() {
    let mut server = Server::start();
    server.ask::<()>("SET discounts broken");
    server.ask::<()>("XADD orders 1 customer ann cents 10");
    let mut consumer = server.consumer("a", NEVER);
    assert!(!consumer.succeeds() && consumer.log().contains("WRONGTYPE"));
    assert_eq!(server.ask::<u64>("XLEN orders:dead"), 0);
    assert_eq!(server.progress(), (1, 1));
}

#[test]
fn an_odd_order_stops_nothing_and_its_text_stays_text() {
    let (mut server, odd) = (Server::start(), "\"a\"\n\tb");
    server.redis.hset("discounts", odd, 50).unwrap();
    let orders: [&[(&[u8], &[u8])]; 5] = [
        &[(b"customer", odd.as_bytes()), (b"cents", b"ten")],
        &[(b"customer", b"\xff"), (b"cents", b"10")],
        &[(b"cents", b"10")],
        &[(b"\xff", b"10")],
        &[(b"customer", odd.as_bytes()), (b"cents", b"10")],
    ];
    for (n, fields) in (1..).zip(orders) {
        server.redis.xadd("orders", n, fields).unwrap();
    }
    let mut consumers = [server.consumer("a", NEVER)];
    eventually(|| server.ask::<u64>("XLEN orders:dead") == 4 && server.progress() == (5, 0));
    stop(&mut consumers);
    let line = serde_json::json!({ "id": "5-0", "customer": odd, "cents": 5 });
    assert_eq!(consumers[0].lines(), [line]);
}

#[test]
fn a_bad_argument_is_named() {
    let directory = tempfile::TempDir::new().unwrap();
    let cases: [(&[&str], &str); 4] = [
        (&["nonsense"], "usage"),
        (&["nonsense", "a", "out", "0"], "CLAIM_AFTER_SECONDS"),
        (&["nonsense", "a", "/dev/null/out"], "/dev/null/out"),
        (&["nonsense", "a", "out"], "URL"),
    ];
    for (arguments, words) in cases {
        let output = program().args(arguments).current_dir(&directory).output();
        let output = output.unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains(words),
            "{message}"
        );
    }
}
