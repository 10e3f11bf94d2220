//! An HTTP service that counts primes for many tenants, on a fair pool.
//!
//! ```sh
//! cargo run --release -- 8080 acme    # the port, then the tenants that get metrics of their own
//! curl 127.0.0.1:8080/tenants/acme/primes/1000000
//! curl 127.0.0.1:8080/metrics
//! ```
//!
//! `TIMEOUT_SECS`, 30 by default, is the longest that a request may wait and run.

use std::hash::{BuildHasher, RandomState};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, thread};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::{error, info, info_span, warn};
use weir_pool::{Metrics, Overflow, Pool, is_cancelled};

const USAGE: &str = "usage: [TIMEOUT_SECS=30] weir-service PORT [TENANT]...";

struct App {
    pool: Pool,
    /// Turns a tenant's name into its key. The seed is random, so that a client cannot choose a
    /// name that shares another tenant's key.
    keys: RandomState,
    timeout: Duration,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = env::args().skip(1);
    let port: u16 = args.next().and_then(|arg| arg.parse().ok()).ok_or(USAGE)?;
    let seconds = env::var("TIMEOUT_SECS").map_or(Ok(30), |text| text.parse::<u32>());
    let seconds = seconds.map_err(|_| USAGE)?;
    tracing_subscriber::fmt().with_writer(io::stderr).init();

    // Nothing interrupts a running task, so one tenant's long tasks could hold every worker. With
    // a spare worker and a key limit, a tenant can use every CPU and still leave a worker free.
    let cpus = thread::available_parallelism()?.get();
    let pool = Pool::builder()
        .workers(cpus + 1)
        .fair(true)
        .key_limit(cpus)
        .target_wait(Duration::from_millis(500))
        .initial_limit(32) // until the speed of the work is known
        .overflow(Overflow::Fail) // so that a submit never blocks the runtime's thread
        .carry_span()
        .build()?;
    let app = Arc::new(App {
        pool,
        keys: RandomState::new(),
        timeout: Duration::from_secs(seconds.into()),
    });
    // A named key has series of its own and is kept for good, so never name one from a request.
    // Any other key holds memory only while it has tasks.
    for tenant in args {
        let key = app.keys.hash_one(&tenant);
        app.pool.set_key_name(key, Some(&tenant))?;
    }

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on {}", listener.local_addr()?);

    let router = Router::new()
        .route("/tenants/{tenant}/primes/{below}", get(primes))
        .route("/metrics", get(metrics))
        .with_state(app.clone());
    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, router).with_graceful_shutdown(async {
        _ = stopped.await;
    });
    let server = tokio::spawn(server.into_future());
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }

    // Stop the server before the pool, which its last requests still need. Each of them ends
    // within the timeout, but a client that never finishes sending one would hold the server open.
    drop(stop);
    info!("draining");
    match timeout(app.timeout + Duration::from_secs(1), server).await {
        Ok(served) => served??,
        Err(_) => warn!("closing stalled connections"),
    }
    app.pool.shutdown_async().await?;
    info!(completed = app.pool.stats().completed, "drained");
    Ok(())
}

/// Answers with the number of primes below a bound.
///
/// A real service takes the tenant from the client's credentials. Here a client could get more than
/// its share by using many names.
async fn primes(
    State(app): State<Arc<App>>,
    Path((tenant, below)): Path<(String, String)>,
) -> Response {
    if !(1..=64).contains(&tenant.len()) {
        let why = "The tenant's name must be 1 to 64 bytes long.\n";
        return (StatusCode::BAD_REQUEST, why).into_response();
    }
    let Ok(below) = below.parse::<u32>() else {
        let why = "The bound must be a whole number from 0 to 4294967295.\n";
        return (StatusCode::BAD_REQUEST, why).into_response();
    };

    // `?` quotes and escapes the name. With `%`, a newline in it would forge a line of the log.
    let span = info_span!("request", ?tenant, below);
    let key = app.keys.hash_one(&tenant);
    let spawned = span.in_scope(|| app.pool.task().key(key).spawn(move || count_primes(below)));
    let Ok(handle) = spawned else {
        let retry = [(header::RETRY_AFTER, "1")];
        let why = "Too much work is waiting. Try again later.\n";
        return (StatusCode::SERVICE_UNAVAILABLE, retry, why).into_response();
    };

    // When the client disconnects, axum drops this future and the handle with it. That removes a
    // queued task, and makes `is_cancelled` true in a running one. So does the timeout.
    match timeout(app.timeout, handle.cancel_on_drop()).await {
        Ok(Ok(Some(count))) => format!("{count}\n").into_response(),
        Ok(outcome) => {
            error!(parent: &span, ?outcome, "failed");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
        Err(_) => (StatusCode::GATEWAY_TIMEOUT, "The work took too long.\n").into_response(),
    }
}

/// Runs on a worker, in the request's span. Returns `None` if it was cancelled.
fn count_primes(below: u32) -> Option<u32> {
    let mut count = 0;
    for n in 2..below {
        if is_cancelled() {
            info!("cancelled");
            return None;
        }
        count += u32::from((2..=n.isqrt()).all(|divisor| n % divisor != 0));
    }
    info!(count, "counted");
    Some(count)
}

async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    let mut metrics = Metrics::new();
    metrics.add("primes", &app.pool).expect("a valid name");
    let prometheus = "text/plain; version=0.0.4; charset=utf-8";
    ([(header::CONTENT_TYPE, prometheus)], metrics.to_string())
}
