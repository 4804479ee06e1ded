//! The sections that hold a setting or two each: `limits`, `ledger`, `probes` and `breakers`.

use std::ops::RangeInclusive;
use std::time::Duration;

use turnout_routing::{BreakerPolicy, Limits};

use crate::yaml::Node;
use crate::{LedgerSettings, ProbeSettings};

pub(super) fn limits(section: Option<&Node<'_>>) -> Limits {
    // One worker may hold all of it, beside the copies that it makes, in a VM that cannot pass 1 GiB.
    let mib = number::<u64>(section, "buffered_mib", 1..=512);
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

pub(super) fn breakers(section: Option<&Node<'_>>) -> BreakerPolicy {
    let default = BreakerPolicy::default();
    let Some(fields) = section.and_then(|node| node.fields(&["enabled", "cooldown_ms"])) else { return default };
    let cooldown_ms = fields.get("cooldown_ms").and_then(|node| node.whole(100..=3_600_000));
    BreakerPolicy { enabled: fields.flag("enabled", true), cooldown_ms: cooldown_ms.unwrap_or(default.cooldown_ms) }
}

fn number<T: TryFrom<u64>>(section: Option<&Node<'_>>, key: &str, range: RangeInclusive<u64>) -> Option<T> {
    section?.fields(&[key])?.get(key)?.whole(range)
}
