//! What `/proc` says about a tree of processes. Where there is no `/proc`, every tree is empty.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

pub struct Process {
    pub id: u32,
    parent: u32,
    /// Its own, and that of the children it has waited for.
    pub cpu: Duration,
}

impl Process {
    fn read(id: u32) -> Option<Self> {
        let stat = String::from_utf8_lossy_owned(fs::read(format!("/proc/{id}/stat")).ok()?);
        // The name before these fields may hold anything.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let ticks: u64 = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
        let cpu = Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
        Some(Self { id, parent: fields[1].parse().ok()?, cpu })
    }
}

/// `root` first, and then everything below it.
pub fn tree(root: u32) -> Vec<Process> {
    let ids = fs::read_dir("/proc").into_iter().flatten().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    let mut children: HashMap<u32, Vec<Process>> = HashMap::new();
    for process in ids.filter_map(Process::read) {
        children.entry(process.parent).or_default().push(process);
    }
    let (mut tree, mut visited) = (Vec::from_iter(Process::read(root)), 0);
    while let Some(parent) = tree.get(visited).map(|process| process.id) {
        tree.extend(children.remove(&parent).unwrap_or_default());
        visited += 1;
    }
    tree
}

/// How many of this process's ancestors were started under that name.
pub fn ancestors_named(name: &str) -> usize {
    let ancestors = std::iter::successors(Process::read(std::process::id()), |process| Process::read(process.parent));
    let command_lines = ancestors.filter_map(|process| fs::read(format!("/proc/{}/cmdline", process.id)).ok());
    command_lines.filter(|line| line.split(|byte| *byte == 0).next() == Some(name.as_bytes())).count()
}

/// Whether any of the processes has a TCP connection open to one of the addresses.
pub fn connected(processes: &[Process], addresses: &[SocketAddr]) -> bool {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines()).filter_map(established);
    let sockets: HashSet<String> =
        rows.filter(|(peer, _)| addresses.contains(peer)).map(|(_, inode)| format!("socket:[{inode}]")).collect();
    let files = processes.iter().filter_map(|process| fs::read_dir(format!("/proc/{}/fd", process.id)).ok()).flatten();
    let mut targets = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok());
    !sockets.is_empty() && targets.any(|target| target.to_str().is_some_and(|target| sockets.contains(target)))
}

/// The peer and the inode in a row of the kernel's TCP table.
fn established(row: &str) -> Option<(SocketAddr, &str)> {
    let [_, _, peer, "01", _, _, _, _, _, inode, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (host, port) = peer.split_once(':')?;
    let words = (0..host.len()).step_by(8).filter_map(|at| u32::from_str_radix(host.get(at..at + 8)?, 16).ok());
    let bytes: Vec<u8> = words.flat_map(u32::to_ne_bytes).collect();
    let v4 = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from);
    let host = v4.or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from)).ok()?;
    Some((SocketAddr::new(host.to_canonical(), u16::from_str_radix(port, 16).ok()?), inode))
}
