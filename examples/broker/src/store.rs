//! Where the prices go: a directory with one file of JSON lines for each batch.
//!
//! It stands for a database or an object store, and like those it sometimes refuses a write.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::Fault;
use crate::order::Priced;

/// One write in this many fails.
const WRITES_PER_FAILURE: u8 = 10;

pub struct Store(PathBuf);

impl Store {
    pub fn open(directory: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&directory)?;
        Ok(Self(directory))
    }

    /// Hands the batch back once it is on the disk.
    pub async fn write(&self, batch: Arc<[Priced]>) -> Result<Arc<[Priced]>, Fault> {
        let directory = self.0.clone();
        let write = tokio::task::spawn_blocking(move || write(&directory, &batch).map(|()| batch));
        write.await.expect("a write").map_err(Fault::Store)
    }
}

/// The file gets its name only when it is whole, so a process that is killed leaves no half.
fn write(directory: &Path, batch: &[Priced]) -> io::Result<()> {
    if fastrand::u8(..WRITES_PER_FAILURE) == 0 {
        return Err(io::Error::other("the store is busy (a simulated fault)"));
    }
    let mut lines = Vec::new();
    for Priced { order, cents } in batch {
        if let Ok(cents) = cents {
            let customer = String::from_utf8_lossy(order.customer());
            let line = json!({ "id": order.id(), "customer": customer, "cents": cents });
            writeln!(lines, "{line}")?;
        }
    }
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&lines)?;
    file.as_file().sync_all()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let (now, id) = (now.unwrap_or_default().as_nanos(), process::id());
    file.persist_noclobber(directory.join(format!("{now}-{id}.jsonl")))?;
    File::open(directory)?.sync_all()
}
