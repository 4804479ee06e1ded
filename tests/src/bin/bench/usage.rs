//! What processes have used, as Linux counts it.

use std::fs;

use anyhow::{Context, Result};

/// A process and all that descend from it.
pub fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let children = children.collect::<Vec<_>>().join(" ");
    [pid].into_iter().chain(children.split_whitespace().flat_map(str::parse).flat_map(family)).collect()
}

/// User and system time of all the threads that these processes have had, and of their children that have ended.
pub fn cpu_micros(pids: &[u32]) -> Result<f64> {
    let mut ticks = 0.0;
    for pid in pids {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).with_context(|| format!("process {pid} is gone"))?;
        let after_name = stat.rsplit_once(')').context("a malformed stat file")?.1;
        ticks += after_name.split_whitespace().skip(11).take(4).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    }
    Ok(ticks * 1e6 / rustix::param::clock_ticks_per_second() as f64)
}

/// Resident memory, less the pages of files, which the kernel can drop.
pub fn resident_kb(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).with_context(|| format!("process {pid} is gone"))?;
    let value = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
    Ok(value.context("a malformed status file")?.trim().parse()?)
}
