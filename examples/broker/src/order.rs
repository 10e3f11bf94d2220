//! An order, and the computing that is done for it.

use std::collections::BTreeMap;
use std::sync::Arc;

/// An entry of the stream: its id and its fields. Those are bytes, since one entry that is not UTF-8
/// must not fail the whole read.
pub type Entry = (String, BTreeMap<Vec<u8>, Vec<u8>>);

/// An entry that should have the fields `customer` and `cents`.
#[derive(Clone)]
pub struct Order(Arc<Entry>);

pub struct Priced {
    pub order: Order,
    /// The price in cents, or why there is none.
    pub cents: Result<u64, String>,
}

impl Order {
    pub fn new(entry: Entry) -> Self {
        Self(Arc::new(entry))
    }

    pub fn id(&self) -> &str {
        &self.0.0
    }

    pub fn fields(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.1.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Empty if the order has no such field.
    fn field(&self, name: &str) -> &[u8] {
        self.0.1.get(name.as_bytes()).map_or(&[], |value| value)
    }

    pub fn customer(&self) -> &[u8] {
        self.field("customer")
    }

    /// Takes the discount off. It stands for work that needs a CPU.
    pub fn price(self, discount: Result<u64, String>) -> Priced {
        let cents = discount.and_then(|percent| {
            let cents = String::from_utf8_lossy(self.field("cents")).parse::<u32>();
            let cents = cents.map_err(|error| format!("cents: {error}"))?;
            let share = (100_u64.checked_sub(percent)).ok_or("the discount is above 100")?;
            Ok(u64::from(cents) * share / 100)
        });
        Priced { order: self, cents }
    }
}
