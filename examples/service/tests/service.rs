//! Drives the real binary over loopback. The client is a bare `TcpStream`, which knows no proxies.
//!
//! A request for `ENDLESS` holds its worker until its client hangs up, so it serves as a gate.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// How long any one wait may take before the test fails.
const DEADLINE: Duration = Duration::from_secs(30);
/// A bound that takes hours to reach.
const ENDLESS: u32 = u32::MAX;
/// A timeout, in seconds, that no test reaches, so that it cannot pass for a cancellation.
const NO_TIMEOUT: u32 = 3600;

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A child process that does not outlive a failed test.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir-service"));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

struct Service {
    process: Process,
    address: SocketAddr,
    log: Arc<Mutex<Vec<String>>>,
}

impl Service {
    fn start(timeout: u32, tenants: &[&str]) -> Self {
        let mut command = command();
        command.env("TIMEOUT_SECS", timeout.to_string());
        let mut process = Process(command.arg("0").args(tenants).spawn().unwrap());

        let log = Arc::new(Mutex::new(Vec::new()));
        let stderr = BufReader::new(process.0.stderr.take().unwrap());
        let lines = log.clone();
        thread::spawn(move || {
            for line in stderr.lines() {
                lines.lock().unwrap().push(line.unwrap());
            }
        });

        let stdout = BufReader::new(process.0.stdout.take().unwrap());
        let (tx, rx) = mpsc::channel();
        thread::spawn(move || tx.send(stdout.lines().next()));
        let line = rx.recv_timeout(DEADLINE).unwrap().unwrap().unwrap();
        let address = line.strip_prefix("listening on ").unwrap();
        let address: SocketAddr = address.parse().unwrap();
        assert_eq!(address.ip(), Ipv4Addr::LOCALHOST);
        Self {
            process,
            address,
            log,
        }
    }

    fn send(&self, text: &str) -> Request {
        let mut stream = TcpStream::connect_timeout(&self.address, DEADLINE).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        Request(stream)
    }

    fn get(&self, path: &str) -> Request {
        let headers = "Host: localhost\r\nConnection: close\r\n";
        self.send(&format!("GET {path} HTTP/1.1\r\n{headers}\r\n"))
    }

    fn primes(&self, tenant: &str, below: u32) -> Request {
        self.get(&format!("/tenants/{tenant}/primes/{below}"))
    }

    /// The value of `weir_pool_NAME`, with these labels after the pool's name.
    fn metric(&self, name: &str, labels: &str) -> usize {
        let page = self.get("/metrics").answer().body;
        let series = format!("weir_pool_{name}{{name=\"primes\"{labels}}} ");
        let value = page.lines().find_map(|line| line.strip_prefix(&series));
        let value = value.unwrap_or_else(|| panic!("no {series}in:\n{page}"));
        value.parse().unwrap()
    }

    #[track_caller]
    fn wait_for_metric(&self, name: &str, value: usize) {
        let what = format!("{name} to be {value}");
        wait_until(&what, || self.metric(name, "") == value);
    }

    #[track_caller]
    fn wait_for_log(&self, parts: &[&str]) {
        let matches = |line: &String| parts.iter().all(|part| line.contains(part));
        let what = format!("{parts:?} in the log");
        wait_until(&what, || self.log.lock().unwrap().iter().any(matches));
    }

    /// Takes every worker that `tenant` may use, so that its next request stays queued.
    fn occupy(&self, tenant: &str) -> Vec<Request> {
        let count = self.metric("workers", "") - 1;
        let start = |running| {
            let request = self.primes(tenant, ENDLESS);
            self.wait_for_metric("running", running);
            request
        };
        (1..=count).map(start).collect()
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.process.0.id());
        let status = Command::new("sh").args(["-c", &kill]).status().unwrap();
        assert!(status.success());
    }
}

impl Process {
    #[track_caller]
    fn exit_code(&mut self) -> Option<i32> {
        wait_until("the exit", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

/// A request that has been sent. Dropping it hangs up.
struct Request(TcpStream);

struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Request {
    /// Reads until the service closes the connection, which must have carried exactly one answer.
    fn answer(mut self) -> Answer {
        let mut text = String::new();
        self.0.read_to_string(&mut text).expect("an answer in time");
        let (head, body) = text.split_once("\r\n\r\n").expect("an answer");
        let answer = Answer {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.into(),
            body: body.into(),
        };
        let length = body.len().to_string();
        assert_eq!(answer.header("content-length"), Some(&*length), "{text}");
        answer
    }

    #[track_caller]
    fn expect_count(self, count: u32) {
        let answer = self.answer();
        assert_eq!((answer.status, answer.body), (200, format!("{count}\n")));
    }
}

impl Answer {
    fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|header| header.0 == name).map(|h| h.1)
    }
}

#[test]
fn a_task_runs_in_its_requests_span() {
    let service = Service::start(NO_TIMEOUT, &[]);
    service.primes("ann", 100).expect_count(25);
    service.primes("bob", 1000).expect_count(168);
    service.wait_for_log(&[r#" request{tenant="ann" below=100}: "#, "count=25"]);
    service.wait_for_log(&[r#" request{tenant="bob" below=1000}: "#, "count=168"]);
}

#[test]
fn only_the_flooding_tenant_is_refused() {
    let service = Service::start(NO_TIMEOUT, &["flood", "quiet"]);
    let running = service.occupy("flood");

    // Without `target_wait` the tenant could queue 512, which is half the capacity.
    let mut queued = Vec::new();
    let refusal = loop {
        assert!(queued.len() < 100, "the flood was never refused");
        let request = service.primes("flood", 100);
        let mut refused = false;
        wait_until("the request to be queued or refused", || {
            refused = service.metric("rejected_total", "") > 0;
            refused || service.metric("queued", "") > queued.len()
        });
        if refused {
            break request.answer();
        }
        queued.push(request);
    };
    assert_eq!(refusal.status, 503);
    assert_eq!(refusal.header("retry-after"), Some("1"));

    service.primes("quiet", 1000).expect_count(168);
    let (flood, quiet) = (r#",key="flood""#, r#",key="quiet""#);
    assert_eq!(service.metric("key_queued", flood), queued.len());
    assert_eq!(service.metric("key_rejected_total", flood), 1);
    assert_eq!(service.metric("key_rejected_total", quiet), 0);
    assert_eq!(service.metric("key_completed_total", quiet), 1);

    drop(running);
    for request in queued {
        request.expect_count(25);
    }
}

#[test]
fn the_answers_to_a_burst_agree_with_the_metrics() {
    let service = Service::start(NO_TIMEOUT, &[]);
    let cases = [(10, 4), (1000, 168), (10_000, 1229), (50_000, 5133)];
    let burst: Vec<_> = (0..100)
        .map(|n| cases[n % cases.len()])
        .map(|(below, count)| (service.primes("ann", below), count))
        .collect();

    let (mut served, mut refused) = (0, 0);
    for (request, count) in burst {
        let answer = request.answer();
        if answer.status == 503 {
            refused += 1;
        } else {
            assert_eq!((answer.status, answer.body), (200, format!("{count}\n")));
            served += 1;
        }
    }
    assert_eq!(service.metric("accepted_total", ""), served);
    assert_eq!(service.metric("completed_total", ""), served);
    assert_eq!(service.metric("rejected_total", ""), refused);
}

#[test]
fn a_disconnect_cancels_queued_and_running_work() {
    let service = Service::start(NO_TIMEOUT, &[]);
    let running = service.occupy("ann");
    let count = running.len();
    let queued = service.primes("ann", 100);
    service.wait_for_metric("queued", 1);

    drop(queued);
    wait_until("the queued task to be dropped", || {
        service.metric("dropped_total", r#",reason="cancelled""#) == 1
    });
    service.wait_for_metric("queued", 0);
    assert_eq!(service.metric("running", ""), count);

    // A task that stops early has still run, so it counts as completed.
    drop(running);
    service.wait_for_metric("running", 0);
    service.wait_for_metric("completed_total", count);
    service.wait_for_log(&[r#"tenant="ann""#, "cancelled"]);
}

#[test]
fn the_timeout_answers_and_cancels() {
    let service = Service::start(1, &[]);
    assert_eq!(service.primes("ann", ENDLESS).answer().status, 504);
    service.wait_for_metric("queued", 0);
    service.wait_for_metric("running", 0);
}

#[test]
fn a_tenants_name_stays_text() {
    let service = Service::start(NO_TIMEOUT, &["a\"} 1\nb\\\x1bñ"]);
    let encoded = "a%22%7D%201%0Ab%5C%1B%C3%B1";
    service.primes(encoded, 100).expect_count(25);
    let label = ",key=\"a\\\"} 1\\nb\\\\\x1bñ\"";
    assert_eq!(service.metric("key_completed_total", label), 1);
    service.wait_for_log(&[r#"tenant="a\"} 1\nb\\\u{1b}ñ""#, "counted"]);
}

#[test]
fn invented_tenants_add_no_series() {
    let service = Service::start(NO_TIMEOUT, &["ann"]);
    let series = || {
        let page = service.get("/metrics").answer();
        let prometheus = "text/plain; version=0.0.4; charset=utf-8";
        assert_eq!(page.header("content-type"), Some(prometheus));
        page.body.lines().count()
    };
    service.primes("ann", 10).expect_count(4);
    let before = series();
    for n in 0..100 {
        service.primes(&format!("guest{n}"), 10).expect_count(4);
    }
    assert_eq!(series(), before);
}

#[test]
fn bad_input_is_explained_and_never_reaches_the_pool() {
    let service = Service::start(NO_TIMEOUT, &[]);
    for (tenant, below, why) in [
        ("ann", "%3Cb%3Eten", "whole number"),
        ("ann", "-1", "whole number"),
        ("ann", "4294967296", "whole number"),
        ("", "10", "1 to 64 bytes"),
        (&"x".repeat(65), "10", "1 to 64 bytes"),
        ("%FF", "10", "UTF-8"),
    ] {
        let path = format!("/tenants/{tenant}/primes/{below}");
        let answer = service.get(&path).answer();
        assert_eq!(answer.status, 400, "{path}");
        assert!(answer.body.contains(why), "{path}: {}", answer.body);
    }
    assert_eq!(service.metric("accepted_total", ""), 0);
    service.primes(&"x".repeat(64), 0).expect_count(0);
}

#[test]
fn a_signal_drains_the_accepted_requests() {
    for signal in ["TERM", "INT"] {
        let mut service = Service::start(NO_TIMEOUT, &[]);
        let running = service.occupy("ann");
        let queued = service.primes("ann", 100_000);
        service.wait_for_metric("queued", 1);
        let completed = format!("completed={}", running.len() + 1);

        service.signal(signal);
        service.wait_for_log(&["draining"]);
        drop(running);
        queued.expect_count(9592);
        assert_eq!(service.process.exit_code(), Some(0));
        service.wait_for_log(&["drained", &completed]);
    }
}

#[test]
fn a_stalled_client_cannot_hold_up_the_exit() {
    let mut service = Service::start(1, &[]);
    let _stalled = service.send("GET /metr");
    // The service reads its connections in order, so after this it has seen the half request.
    service.get("/metrics").answer();
    service.signal("TERM");
    assert_eq!(service.process.exit_code(), Some(0));
}

#[test]
fn a_port_that_is_taken_or_invalid_is_an_error() {
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (port, why) in [(&*port, "AddrInUse"), ("65536", "usage")] {
        let mut process = Process(command().arg(port).spawn().unwrap());
        assert_eq!(process.exit_code(), Some(1));
        let stderr = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
        assert!(stderr.contains(why), "{stderr}");
    }
}
