//! What processes have used, as Linux counts it.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

/// A process and all that descend from it.
pub fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let children = children.collect::<Vec<_>>().join(" ");
    [pid].into_iter().chain(children.split_whitespace().flat_map(str::parse).flat_map(family)).collect()
}

/// User and system time of all the threads that these processes have had.
pub fn cpu_micros(pids: &[u32]) -> Result<f64> {
    let micros = |&pid: &u32| {
        let time = clock_getcpuclockid(Pid::from_raw(pid.cast_signed())).and_then(ClockId::now);
        Ok(Duration::from(time.with_context(|| format!("process {pid} is gone"))?).as_secs_f64() * 1e6)
    };
    pids.iter().map(micros).sum()
}

/// Resident memory, less the pages of files, which the kernel can drop.
pub fn resident_kb(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).with_context(|| format!("process {pid} is gone"))?;
    let value = status.lines().find_map(|line| line.strip_circumfix("RssAnon:", "kB"));
    Ok(value.context("a malformed status file")?.trim().parse()?)
}
