//! `target_wait` on lanes and groups.

use super::*;

const TARGET: u64 = 20 * MS;

fn steered(workers: usize, clients: Vec<Client>) -> Sim {
    Sim::new(Sim::config(TARGET), Discipline::default(), workers, clients)
}

#[track_caller]
fn assert_holds_target(client: &Client) {
    let tail = client.wait(99);
    assert!(tail <= 2 * TARGET, "{tail}");
}

#[test]
fn random_loads_do_as_well_as_the_best_fixed_size() {
    use Spread::{Bimodal, Exponential};
    for (workers, cost, spread) in [
        (2, MS, Exponential),
        (2, 4 * MS, Exponential),
        (64, 10 * MS, Exponential),
        (2, MS, Bimodal(10, 10)),
        (2, MS, Bimodal(2, 50)),
    ] {
        for load in [0.5, 0.8, 0.95, 2.0] {
            let run = |config| {
                let clients = vec![Client::new(load, cost).spread(spread)];
                let mut sim = Sim::new(config, Discipline::default(), workers, clients);
                let client = &sim.run((15_000.0 / load) as u64 * cost / workers as u64)[0];
                // Not the number of tasks, which depends on how many slow ones were drawn.
                (client.wait(99), client.time)
            };
            let fixed = |size| Config {
                capacity: Some(size),
                ..Config::default()
            };
            let sizes = [256, 128, 64, 32, 16, 8, 4].into_iter();
            let mut sizes = sizes.map(|size| run(fixed(size)));
            let best = sizes.find(|(wait, _)| *wait <= 2 * TARGET).unwrap();
            let (wait, served) = run(Sim::config(TARGET));
            let case = format!("{workers} {spread:?} {load}: {wait} {served}, {best:?}");
            assert!(wait <= 2 * TARGET && served * 100 >= best.1 * 95, "{case}");
        }
    }
}

#[test]
fn a_flood_on_many_cold_workers_lets_no_backlog_in() {
    let mut sim = steered(64, vec![Client::new(20.0, 10 * MS)]);
    assert_holds_target(&sim.run(200 * MS)[0]);
}

#[test]
fn the_limit_follows_the_work_and_the_size() {
    let mut sim = steered(2, vec![Client::new(0.0, MS).spread(Spread::None)]);
    for load in [0.01, 0.5, 5.0] {
        for (cost, workers) in [(MS, 2), (4 * MS, 2), (MS / 2, 2), (MS / 2, 8)] {
            let ideal = |cost| (TARGET / cost) as usize * workers;
            let is_near = |sim: &Sim, cost| {
                let limit = sim.sched.limit(Lane::Normal).unwrap();
                assert!(
                    limit.abs_diff(ideal(cost)) * 5 <= ideal(cost),
                    "{load} {cost}: {limit}"
                );
            };
            sim.clients[0].load = 0.0;
            sim.run(SECOND);
            sim.workers.resize_with(workers, Default::default);
            sim.sched.note_workers(workers);
            if sim.clients[0].last_started > 0 {
                is_near(&sim, sim.clients[0].cost);
            }
            (sim.clients[0].load, sim.clients[0].cost) = (load, cost);
            sim.run((300.0 * cost as f64 / load.min(1.0)) as u64);
            is_near(&sim, cost);
        }
    }
}

#[test]
fn a_dozen_tasks_are_evidence_enough_for_a_burst() {
    for workers in [1, 2, 16] {
        let trickle = Client::new(0.01 / workers as f64, MS / 10).spread(Spread::None);
        let mut sim = steered(workers, vec![trickle]);
        while sim.ledger.completed() < 12 {
            sim.run(MS);
        }
        let ideal = (200 * workers).min(1024);
        assert!(sim.sched.limit(Lane::Normal) >= Some(ideal * 9 / 10));
    }
}

#[test]
fn each_priority_holds_the_target_and_the_lowest_is_shed_first() {
    let discipline = Discipline {
        has_priorities: true,
        ..Discipline::default()
    };
    for loads in [[0.3, 0.3, 2.0], [0.3, 2.0, 2.0], [2.0, 2.0, 2.0]] {
        let lanes = [Lane::High, Lane::Normal, Lane::Low].into_iter().zip(loads);
        let clients = lanes.map(|(lane, load)| Client::new(load, MS / 2).lane(lane));
        let mut sim = Sim::new(Sim::config(TARGET), discipline, 4, clients.collect());
        sim.run(200 * MS);
        for (client, load) in sim.run(2 * SECOND).iter().zip(loads) {
            assert_holds_target(client);
            assert_eq!(client.lost > 0, load > 1.0, "{loads:?}");
        }
        assert!(sim.busy(2 * SECOND) > 0.99);
    }
}

#[test]
fn the_lowest_priority_leaves_room_for_the_swings_of_the_others() {
    let discipline = Discipline {
        has_priorities: true,
        ..Discipline::default()
    };
    let loads = [(Lane::High, 0.2), (Lane::Normal, 0.3), (Lane::Low, 1.5)];
    let clients = loads.map(|(lane, load)| Client::new(load, 4 * MS).lane(lane));
    let mut sim = Sim::new(Sim::config(TARGET), discipline, 4, clients.into());
    sim.run(20 * SECOND).iter().for_each(assert_holds_target);
    assert!(sim.busy(20 * SECOND) > 0.98);
}

#[test]
fn a_flooded_group_holds_the_target_and_refuses_nobody_else() {
    for (groups, limit) in [(1, 1), (1, 3), (1, 4), (4, 1)] {
        for overflow in [Overflow::Fail, Overflow::DropOldest] {
            let mut clients = vec![Client::new(0.05, MS), Client::new(0.02, MS).group(1)];
            clients.extend(vec![Client::new(2.0, MS).group(limit); groups]);
            let config = Config {
                overflow,
                ..Sim::config(TARGET)
            };
            let mut sim = Sim::new(config, Discipline::default(), 4, clients);
            sim.run(200 * MS);
            let clients = sim.run(3 * SECOND);
            clients.iter().for_each(assert_holds_target);
            assert_eq!(
                (clients[0].lost, clients[1].lost),
                (0, 0),
                "{groups} {limit}"
            );
            assert_eq!(clients[2].most_running, limit);
            assert!(sim.busy(3 * SECOND) > 0.95 * (groups * limit) as f64 / 4.0);
        }
    }
}

#[test]
fn floods_of_tasks_and_of_groups_all_hold_the_target() {
    for (groups, limit) in [(1, 1), (1, 3), (1, 4), (8, 1), (16, 2)] {
        let mut clients = vec![Client::new(2.0, MS)];
        clients.extend(vec![Client::new(1.0, MS).group(limit); groups]);
        let mut sim = steered(4, clients);
        sim.run(200 * MS);
        sim.run(3 * SECOND).iter().for_each(assert_holds_target);
        assert!(sim.busy(3 * SECOND) > 0.99);
    }
}

/// The p99 of a few hundred tasks is that of their worst run, so it needs more margin than a long one.
#[test]
fn hardly_any_short_run_misses_the_target() {
    let cost = 2 * MS;
    let loads = [(Lane::High, 0.2), (Lane::Normal, 0.3), (Lane::Low, 1.5)];
    let by_priority = loads.map(|(lane, load)| Client::new(load, cost).lane(lane));
    let with_group = [Client::new(0.3, cost), Client::new(0.5, cost).group(1)];
    for (has_priorities, clients) in [(true, &by_priority[..]), (false, &with_group)] {
        let misses = |&seed: &u64| {
            let discipline = Discipline {
                has_priorities,
                ..Discipline::default()
            };
            let mut sim = Sim::new(Sim::config(TARGET), discipline, 4, clients.into());
            sim.random = sim.random.wrapping_mul(seed);
            sim.run(200 * MS);
            (sim.run(SECOND).iter()).any(|client| client.wait(99) > 2 * TARGET)
        };
        let missed = (1..=50).filter(misses).count();
        assert!(missed <= 1, "{has_priorities}: {missed}");
    }
}
