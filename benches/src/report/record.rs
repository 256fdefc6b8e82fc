//! The saved figures, from which the page is written. The file's first line names the machine, and
//! each other line holds a case, a contender, a metric and a value.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use anyhow::{Context, Result};

use crate::suite::metric::significant;
use crate::suite::{Case, Results};

/// Saves the cases of which `fresh` has every contender, so that a ratio always comes from one run.
/// The other cases keep their figures, if those are from this machine. Returns what is now saved.
pub fn update(path: &Path, machine: &str, cases: &[Case], fresh: &Results) -> Result<Results> {
    let saved = parse(&fs::read_to_string(path).unwrap_or_default(), machine)?;
    let (mut text, mut merged) = (format!("# {machine}\n"), Results::default());
    for case in cases {
        let keys = || {
            case.contenders.iter().flat_map(|contender| {
                let key = |metric: &str| [&case.name, contender.name, metric].map(String::from);
                case.metrics.iter().map(move |metric| key(metric.name))
            })
        };
        let is_complete = |results: &&Results| keys().all(|key| results.0.contains_key(&key));
        let Some(source) = [fresh, &saved].into_iter().find(is_complete) else {
            continue;
        };
        for key in keys() {
            let value = significant(source.0[&key], 4);
            writeln!(text, "{}\t{value}", key.join("\t"))?;
            merged.0.insert(key, value);
        }
    }
    fs::write(path, text)?;
    Ok(merged)
}

fn parse(text: &str, machine: &str) -> Result<Results> {
    let (mut lines, mut results) = (text.lines(), Results::default());
    if lines.next() != Some(&format!("# {machine}")) {
        return Ok(results);
    }
    for line in lines {
        let fields: Vec<_> = line.split('\t').map(String::from).collect();
        let [case, contender, metric, value] = <[_; 4]>::try_from(fields)
            .ok()
            .with_context(|| format!("a saved line does not have four fields: {line}"))?;
        results.0.insert([case, contender, metric], value.parse()?);
    }
    Ok(results)
}

pub fn machine() -> Result<String> {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "))
        .map_or(std::env::consts::ARCH, |(_, model)| model);
    let cores = thread::available_parallelism()?;
    let kind = match cpuinfo.contains(" hypervisor") {
        true => ", virtual machine",
        false => "",
    };
    let release = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let linux = release.split(['-', '+', '\n']).next().unwrap();
    let rustc = String::from_utf8(Command::new("rustc").arg("-V").output()?.stdout)?;
    let rustc = rustc.split(" (").next().unwrap();
    Ok(format!(
        "{model}, {cores} cores{kind}; Linux {linux}, {rustc}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::metric::CPU;
    use crate::suite::{Entrant, Role, contenders};

    #[test]
    fn a_ratio_never_mixes_runs_or_machines() {
        const OURS: Entrant = Entrant::new(Role::Ours, "ours");
        const PEER: Entrant = Entrant::new(Role::Peer, "peer");
        let cases = [Case::new(
            "F1/case",
            contenders![OURS, PEER => |_| unreachable!()],
        )];
        let path = std::env::temp_dir().join(format!("tickwheel-{}.tsv", std::process::id()));
        let save = |machine, figures: &[(&str, f64)]| {
            let entry = |&(name, value)| (["F1/case", name, CPU.name].map(String::from), value);
            let fresh = Results(figures.iter().map(entry).collect());
            update(&path, machine, &cases, &fresh)
                .unwrap()
                .value(&cases[0], "ours", CPU)
        };
        assert_eq!(save("here", &[("ours", 1.5), ("peer", 2.0)]), Some(1.5));
        assert_eq!(save("here", &[("ours", 9.0)]), Some(1.5));
        assert_eq!(save("here", &[("ours", 3.0), ("peer", 4.0)]), Some(3.0));
        assert_eq!(save("elsewhere", &[]), None);
        fs::remove_file(&path).unwrap();
    }
}
