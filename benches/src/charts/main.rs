//! Runs the scenario that its argument names, `overload` or `fair`, and prints the chart as SVG.

mod fair;
mod overload;
mod svg;

use std::io::{self, Write};

fn main() -> io::Result<()> {
    let chart = match std::env::args().nth(1).as_deref() {
        Some("overload") => overload::draw(),
        Some("fair") => fair::draw(),
        _ => return Err(io::Error::other("usage: overload-chart overload|fair")),
    };
    writeln!(io::stdout(), "{chart}")
}
