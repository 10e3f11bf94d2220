//! Fair keys.

use super::*;

const TARGET: u64 = 50 * MS;
const COST: u64 = 3 * MS;
const LENGTH: u64 = 10 * SECOND;

fn fair(config: Config, key_limit: Option<usize>, workers: usize, clients: Vec<Client>) -> Sim {
    let discipline = Discipline {
        is_fair: true,
        key_limit,
        ..Discipline::default()
    };
    let mut sim = Sim::new(config, discipline, workers, clients);
    sim.run(10 * TARGET);
    sim
}

fn quiet_keys(count: u64, load: f64) -> impl Iterator<Item = Client> {
    (100..100 + count).map(move |key| Client::new(load, COST).key(key))
}

/// The wait that 99 in a hundred of all their tasks did not exceed.
fn tail(clients: &[Client]) -> u64 {
    let mut all = Client::new(0.0, 0);
    all.waits = clients
        .iter()
        .flat_map(|client| client.waits.clone())
        .collect();
    all.wait(99)
}

#[test]
fn quiet_keys_lose_nothing_beside_a_flood() {
    for (workers, quiet, flood_key) in [(4, 10, 1), (4, 10, 0), (4, 30, 1), (64, 10, 1)] {
        for overflow in [Overflow::Fail, Overflow::DropOldest] {
            let mut clients = vec![Client::new(20.0, COST).key(flood_key)];
            clients.extend(quiet_keys(quiet, 0.02));
            let config = Config {
                overflow,
                capacity: None,
                ..Sim::config(TARGET)
            };
            let (mut sim, time) = (
                fair(config, None, workers, clients),
                LENGTH / workers as u64,
            );
            let (flood, others) = sim.run(time).split_at(1);
            assert!(others.iter().all(|client| client.lost == 0));
            // Thirty of them also wait for each other, and leave the flood a share that swings widely.
            let (most, for_flood) = match quiet {
                10 => (3 * COST, 2 * TARGET),
                _ => (TARGET / 2, 5 * TARGET / 2),
            };
            assert!(tail(others) <= most, "{workers} {quiet}: {}", tail(others));
            assert!(
                tail(flood) <= for_flood,
                "{workers} {quiet}: {}",
                tail(flood)
            );
            assert!(sim.busy(time) > 0.95);
        }
    }
}

#[test]
fn floods_share_time_and_not_turns() {
    for (costs, weights) in [([1, 10], [1, 1]), ([1, 1], [1, 3]), ([10, 1], [1, 3])] {
        for (workers, spread) in [
            (1, Spread::None),
            (4, Spread::Exponential),
            (4, Spread::Bimodal(2, 50)),
        ] {
            let flood = |key: usize| {
                Client::new(2.0, costs[key] * MS / 4)
                    .key(key as u64)
                    .spread(spread)
            };
            let mut sim = fair(Sim::config(TARGET), None, workers, vec![flood(0), flood(1)]);
            (0..2).for_each(|key| sim.sched.set_weight(key as u64, weights[key]));
            sim.run(10 * TARGET);
            let clients = sim.run(LENGTH / 2);
            let [first, second] =
                [0, 1].map(|key| clients[key].time as f64 / f64::from(weights[key]));
            assert!(
                (first / second - 1.0).abs() < 0.1,
                "{costs:?} {weights:?}: {first} {second}"
            );
            if !matches!(spread, Spread::Bimodal(..)) {
                assert!(clients.chunks(1).all(|client| tail(client) <= 2 * TARGET));
            }
        }
    }
}

#[test]
fn serial_keys_share_time_too() {
    for workers in [1, 2] {
        let flood = |key: u64| Client::new(2.0, [1, 10][key as usize % 2] * MS / 4).key(key);
        let clients = (1..=2 * workers as u64).map(flood).collect();
        let mut sim = fair(Sim::config(TARGET), Some(1), workers, clients);
        let clients = sim.run(LENGTH);
        let ratio = clients[0].time as f64 / clients[1].time as f64;
        assert!((ratio - 1.0).abs() < 0.1, "{workers}: {ratio}");
    }
}

#[test]
fn a_key_that_was_overcharged_has_its_turn_back() {
    let once_slow = Client::new(50.0, SECOND).key(2).spread(Spread::None);
    let mut sim = fair(
        Sim::config(TARGET),
        None,
        2,
        vec![Client::new(0.0, COST).key(1), once_slow],
    );
    sim.sched.set_name(2, Some("kept"));
    sim.clients[1].load = 0.0;
    sim.run(LENGTH * 10);
    sim.clients[0].load = 2.0;
    sim.run(SECOND);
    (sim.clients[1].load, sim.clients[1].cost) = (2.0, COST);
    assert!(sim.run(SECOND / 2)[1].time > SECOND / 4);
}

#[test]
fn a_costly_key_is_known_again_at_its_next_burst() {
    let clients = vec![
        Client::new(0.3, MS).key(1),
        Client::new(0.0, TARGET / 2).key(2),
    ];
    let mut sim = fair(Sim::config(TARGET), None, 4, clients);
    let waits = [(); 3].map(|()| {
        sim.clients[1].load = 1000.0;
        sim.run(MS);
        sim.clients[1].load = 0.0;
        let longest = sim.run(3 * SECOND)[1].wait(90);
        assert!(!sim.sched.lock().lists.keys.ids.contains_key(&2));
        longest
    });
    assert!(
        waits[1..].iter().all(|&wait| wait <= 2 * TARGET),
        "{waits:?}"
    );
}

#[test]
fn an_idle_key_saves_up_nothing_and_a_lone_one_owes_nothing() {
    let clients = vec![Client::new(2.0, COST).key(1), Client::new(0.0, COST).key(2)];
    let mut sim = fair(Sim::config(TARGET), None, 2, clients);
    // Its name keeps the idle key's account.
    sim.sched.set_name(2, Some("idle"));
    sim.run(LENGTH);
    sim.clients[1].load = 2.0;
    let clients = sim.run(SECOND / 2);
    let ratio = clients[0].time as f64 / clients[1].time as f64;
    assert!((ratio - 1.0).abs() < 0.1, "{ratio}");
}

#[test]
fn a_serial_key_with_half_of_the_traffic_is_the_only_one_refused() {
    let mut clients = vec![Client::new(0.4, COST).key(1)];
    clients.extend(quiet_keys(40, 0.01));
    let mut sim = fair(Sim::config(TARGET), Some(1), 4, clients);
    let clients = sim.run(LENGTH);
    assert!(clients.iter().all(|client| client.most_running == 1));
    let (hot, others) = clients.split_at(1);
    assert!(hot[0].lost > 0 && others.iter().all(|client| client.lost == 0));
    assert!(
        tail(hot) <= 2 * TARGET && hot[0].time > LENGTH * 3 / 4,
        "{}",
        hot[0].time
    );
}

#[test]
fn invented_keys_meet_the_pools_limit_and_starve_no_other() {
    for overflow in [Overflow::Fail, Overflow::DropOldest] {
        let mut inventor = Client::new(2.0, COST).key(1000);
        inventor.invents_keys = true;
        let config = Config {
            overflow,
            ..Sim::config(TARGET)
        };
        let mut sim = fair(
            config,
            None,
            4,
            vec![inventor, Client::new(2.0, COST).key(1)],
        );
        // What the flood queued before the others came now has a small share, and is slow to pass.
        sim.run(LENGTH);
        let clients = sim.run(LENGTH);
        assert!(tail(&clients[..1]) <= 2 * TARGET);
        let (served, wait) = (clients[1].waits.len(), clients[1].wait(50));
        assert!(
            served > 100 && wait <= 2 * TARGET,
            "{overflow:?}: {served} {wait}"
        );
        assert!(sim.sched.lock().lists.keys.ids.len() < 200);
    }
}

#[test]
fn a_flood_leaves_half_of_the_slots_without_a_target() {
    let config = Config {
        capacity: Some(100),
        ..Config::default()
    };
    let mut clients = vec![
        Client::new(20.0, COST).key(1),
        Client::new(20.0, COST).key(2),
    ];
    clients.extend(quiet_keys(10, 0.02));
    let mut sim = fair(config, None, 4, clients);
    assert!(sim.run(SECOND)[2..].iter().all(|client| client.lost == 0));
    assert!((60..=75).contains(&sim.sched.len(Lane::Normal)));
}
