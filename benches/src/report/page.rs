//! Writes the generated parts of `docs/benchmarks.md`, and leaves its prose alone.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::figures::Figures;
use super::{chart, record, tables};
use crate::suite::{Case, Results};

/// Saves the `fresh` figures, and writes the page and its charts from all that are saved.
pub fn publish(cases: &[Case], fresh: &Results) -> Result<()> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let machine = record::machine()?;
    let results = &record::update(&package.join("results.tsv"), &machine, cases, fresh)?;
    let figures = &Figures { cases, results };

    let docs = package.with_file_name("docs");
    let path = docs.join("benchmarks.md");
    let mut page = fs::read_to_string(&path)?;
    for (name, text) in [
        ("machine", format!("Measured on {machine}.\n")),
        ("programs", tables::programs(figures)),
        ("costs", tables::costs(figures)),
        ("lateness", tables::lateness(figures)),
        ("batching", tables::batching(figures)),
        ("losses", tables::losses(figures)),
    ] {
        fill(&mut page, name, &text)
            .with_context(|| format!("the page has no marks for {name}"))?;
    }
    fs::write(&path, page)?;
    chart::costs(&docs.join("speedup.svg"), figures)?;
    chart::lateness(&docs.join("lateness.svg"), figures)?;
    println!("\nWrote {}.", path.display());
    Ok(())
}

/// Replaces what lies between a part's marks.
fn fill(page: &mut String, name: &str, text: &str) -> Option<()> {
    let opening = format!("<!-- generated: {name} -->");
    let start = page.find(&opening)? + opening.len();
    let end = start + page[start..].find("<!-- end -->")?;
    page.replace_range(start..end, &format!("\n\n{text}\n"));
    Some(())
}
