//! Finds the manual's pages, so that a new one is tested without being listed anywhere.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut pages = vec![PathBuf::from("../../README.md")];
    pages.extend(entries("../../docs")?);
    pages.extend(entries("../../crates")?.iter().map(|c| c.join("README.md")));
    pages.retain(|page| page.is_file() && page.extension().is_some_and(|e| e == "md"));
    if env::var_os("CARGO_FEATURE_ASYNC").is_none() {
        pages.retain(|page| !page.ends_with("async.md"));
    }

    let mut modules = String::new();
    for page in pages {
        let name = page.to_string_lossy();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = name.trim_start_matches('_').to_lowercase();
        let path = page.canonicalize()?;
        modules += &format!("#[doc = include_str!({path:?})]\nmod {name} {{}}\n");
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("pages.rs"), modules)
}

/// What a directory holds, in order. A packaged copy of this crate has no manual beside it.
fn entries(directory: &str) -> io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={directory}");
    if !Path::new(directory).exists() {
        return Ok(Vec::new());
    }
    let mut paths = fs::read_dir(directory)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
