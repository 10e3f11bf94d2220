//! A connection for each worker: opened before its first task, closed after its last.

use std::cell::Cell;
use std::error::Error;
use std::io;

use weir_pool::{Pool, with_context};

struct Connection {
    number: usize,
    queries: Cell<u32>,
}

impl Connection {
    /// An error here would be the error of `build`.
    fn open(number: usize) -> io::Result<Self> {
        let queries = Cell::new(0);
        Ok(Self { number, queries })
    }

    fn query(&self) {
        self.queries.set(self.queries.get() + 1);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let (number, queries) = (self.number, self.queries.get());
        println!("connection {number} closed after {queries} queries");
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let pool = Pool::builder()
        .workers(2)
        .thread_name("db")
        .context(Connection::open)
        .on_stop(|index| println!("worker {index} is stopping"))
        .build()?;
    for _ in 0..1000 {
        pool.submit(|| with_context(Connection::query).expect("each worker has a connection"))?;
    }
    Ok(pool.shutdown()?)
}
