//! The sections that hold one number each: `limits`, `ledger` and `probes`.

use std::ops::RangeInclusive;
use std::time::Duration;

use turnout_routing::Limits;

use crate::yaml::Node;
use crate::{LedgerSettings, ProbeSettings};

pub(super) fn limits(section: Option<&Node<'_>>) -> Limits {
    let mib = number::<u64>(section, "buffered_mib", 1..=1 << 20);
    mib.map(|mib| Limits { buffered_bytes: mib << 20 }).unwrap_or_default()
}

pub(super) fn ledger(section: Option<&Node<'_>>) -> LedgerSettings {
    LedgerSettings { retention_days: number(section, "retention_days", 1..=36_500).unwrap_or(90) }
}

pub(super) fn probes(section: Option<&Node<'_>>) -> ProbeSettings {
    ProbeSettings {
        interval: Duration::from_millis(number(section, "interval_ms", 100..=86_400_000).unwrap_or(60_000)),
    }
}

fn number<T: TryFrom<u64>>(section: Option<&Node<'_>>, key: &str, range: RangeInclusive<u64>) -> Option<T> {
    section?.fields(&[key])?.get(key)?.whole(range)
}
