//! The saved readings, from which the page can be written again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{chart, page};
use crate::suite::{Case, Readings, cargo};

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub hardware: String,
    pub software: String,
    pub versions: String,
    #[serde(skip)]
    cases: BTreeMap<String, Readings>,
}

/// JSON Lines: the set-up first, then one case to a line.
const FILE: &str = "results.jsonl";

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

impl Results {
    pub fn load() -> Result<Self> {
        let text = fs::read_to_string(path(FILE)).context(FILE)?;
        let mut lines = text.lines();
        let mut results: Self =
            serde_json::from_str(lines.next().unwrap_or_default()).context(FILE)?;
        let cases = lines.map(serde_json::from_str::<(String, Readings)>);
        results.cases = cases.collect::<Result<_, _>>().context(FILE)?;
        Ok(results)
    }

    /// The results that a run on this machine adds to. Those from other hardware cannot share a
    /// page with it, and only a run of `everything` may replace them.
    pub fn resume(everything: bool) -> Result<Self> {
        let (saved, mut results) = (Self::load()?, Self::of_this_machine()?);
        if saved.hardware == results.hardware {
            results.cases = saved.cases;
        } else {
            let (free, other) = (everything || saved.cases.is_empty(), saved.hardware);
            ensure!(
                free,
                "the page was measured on {other}: run everything, or leave out --save"
            );
        }
        Ok(results)
    }

    fn of_this_machine() -> Result<Self> {
        let cpuinfo = fs::read_to_string("/proc/cpuinfo")?;
        let model = cpuinfo
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
        let virtualized = if cpuinfo.contains(" hypervisor") {
            ", virtual machine"
        } else {
            ""
        };
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
        let kernel = kernel.trim().split('-').next().unwrap_or_default();
        let packages =
            output(cargo("tree").args(["--depth=1", "--prefix=none", "--edges=normal"]))?;
        let versions: Vec<_> = packages.lines().skip(1).map(name_and_version).collect();
        let rustc = name_and_version(&output(Command::new("rustc").arg("--version"))?);
        Ok(Self {
            hardware: format!(
                "{model}, {} cores{virtualized}",
                thread::available_parallelism()?
            ),
            software: format!("Linux {kernel}, {rustc}"),
            versions: versions.join(", "),
            cases: BTreeMap::new(),
        })
    }

    /// A case that failed loses its old readings too.
    pub fn set(&mut self, case: &Case, readings: Option<Readings>) {
        match readings {
            Some(readings) => self.cases.insert(case.name(), readings),
            None => self.cases.remove(&case.name()),
        };
    }

    /// Writes the results, the page and the charts, for those of `cases` that have readings.
    pub fn publish(&self, cases: &[Case]) -> Result<()> {
        let with_readings = |case| Some((case, self.cases.get(&Case::name(case))?));
        let measured: Vec<_> = cases.iter().filter_map(with_readings).collect();
        let mut text = serde_json::to_string(self)? + "\n";
        for (case, readings) in &measured {
            text += &(serde_json::to_string(&(case.name(), readings))? + "\n");
        }
        fs::write(path(FILE), text)?;
        chart::draw_all(&path("../docs"), &measured)?;
        page::rewrite(&path("../docs/benchmarks.md"), self, cases, &measured)?;
        println!("Wrote docs/benchmarks.md");
        Ok(())
    }
}

fn name_and_version(line: &str) -> String {
    let words: Vec<_> = line.split(' ').take(2).collect();
    words.join(" ").replace(" v", " ")
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("{command:?}"))?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
