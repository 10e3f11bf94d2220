//! A Redis server of the test's own on loopback, and consumers of it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use redis::{Client, Connection, FromRedisValue, Value};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const ORDERS: u64 = 100_000;
pub const CUSTOMERS: u64 = 1000;

/// It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A process that does not outlive its test.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Server {
    process: Process,
    pub redis: Connection,
    port: u16,
    directory: TempDir,
}

impl Server {
    /// A server that holds the orders 1 to [`ORDERS`]. Each has its number for its id and its cents.
    pub fn with_orders() -> Self {
        let mut server = Self::start();
        let (mut commands, padding) = (redis::pipe(), "x".repeat(500));
        for customer in 0..CUSTOMERS {
            commands.hset("discounts", customer, customer % 100);
        }
        for n in 1..=ORDERS {
            let (customer, cents) = ((n % CUSTOMERS).to_string(), n.to_string());
            let fields = [
                ("customer", &customer),
                ("cents", &cents),
                ("note", &padding),
            ];
            commands.xadd("orders", format!("{n}-0"), &fields);
            if n % 1000 == 0 {
                commands.exec(&mut server.redis).unwrap();
                commands.clear();
            }
        }
        server.ask::<()>("XGROUP CREATE orders pricing 0");
        server
    }

    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let port = free.unwrap().port();
        let (process, redis) = launch(port, &directory);
        Self {
            process,
            redis,
            port,
            directory,
        }
    }

    /// Kills the server, calls `meanwhile`, and starts it again from its log.
    pub fn restart(&mut self, meanwhile: impl FnOnce()) {
        self.process.0.kill().unwrap();
        self.process.0.wait().unwrap();
        meanwhile();
        (self.process, self.redis) = launch(self.port, &self.directory);
    }

    pub fn ask<T: FromRedisValue>(&mut self, command: &str) -> T {
        let words = Vec::from_iter(command.split(' '));
        let mut command = redis::cmd(words[0]);
        command.arg(&words[1..]).query(&mut self.redis).unwrap()
    }

    /// The number of the last order that was read, and how many are read and not acknowledged.
    pub fn progress(&mut self) -> (u64, u64) {
        let groups: Vec<HashMap<String, Value>> = self.ask("XINFO GROUPS orders");
        let last = String::from_redis_value_ref(&groups[0]["last-delivered-id"]).unwrap();
        let pending = u64::from_redis_value_ref(&groups[0]["pending"]).unwrap();
        (number(&last), pending)
    }

    pub fn pending_for(&mut self, name: &str) -> usize {
        let pending: Vec<Value> = self.ask(&format!("XPENDING orders pricing - + {ORDERS} {name}"));
        pending.len()
    }

    pub fn consumer(&self, name: &str, claim_after_seconds: u32) -> Consumer {
        let output = self.directory.path().join(name);
        let log = output.with_extension("log");
        let child = program()
            .args([&address(self.port), name])
            .arg(&output)
            .arg(claim_after_seconds.to_string())
            .stderr(File::create(&log).unwrap())
            .spawn();
        Consumer {
            process: Process(child.unwrap()),
            output,
            log,
        }
    }
}

pub fn program() -> Command {
    Command::new(env!("CARGO_BIN_EXE_weir-broker"))
}

fn address(port: u16) -> String {
    format!("redis://127.0.0.1:{port}")
}

fn launch(port: u16, directory: &TempDir) -> (Process, Connection) {
    let child = Command::new("redis-server")
        .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
        .args([
            "--appendonly",
            "yes",
            "--appendfsync",
            "always",
            "--save",
            "",
        ])
        .args(["--auto-aof-rewrite-percentage", "0"])
        .current_dir(directory)
        .stdout(Stdio::null())
        .spawn();
    let mut process = Process(child.expect("redis-server"));
    let (client, mut ready) = (Client::open(address(port)).unwrap(), None);
    eventually(|| {
        assert_eq!(process.0.try_wait().unwrap(), None, "the server has ended");
        ready = client.get_connection().ok();
        (ready.as_mut()).is_some_and(|redis| redis::cmd("DBSIZE").exec(redis).is_ok())
    });
    (process, ready.unwrap())
}

pub fn number(id: &str) -> u64 {
    id.strip_suffix("-0").unwrap().parse().unwrap()
}

pub struct Consumer {
    process: Process,
    pub output: PathBuf,
    log: PathBuf,
}

impl Consumer {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process.0), signal).unwrap();
    }

    /// Waits for its end, and says whether that was a success.
    pub fn succeeds(&mut self) -> bool {
        eventually(|| self.process.0.try_wait().unwrap().is_some());
        self.process.0.wait().unwrap().success()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn peak_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM:"));
        let kib = line.unwrap().split_whitespace().nth(1);
        kib.unwrap().parse().unwrap()
    }

    /// The lines that it has written, in order.
    pub fn lines(&self) -> Vec<serde_json::Value> {
        let files = fs::read_dir(&self.output).unwrap();
        let mut files = Vec::from_iter(files.map(|entry| entry.unwrap().path()));
        files.retain(|path| path.extension().is_some_and(|suffix| suffix == "jsonl"));
        files.sort();
        let text = String::from_iter(files.iter().map(|path| fs::read_to_string(path).unwrap()));
        Vec::from_iter(text.lines().map(|line| line.parse().unwrap()))
    }
}
