//! What is left of a credential's allowance, from the rate-limit headers of its last response.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use turnout_proto::Header;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quota {
    /// Such as `requests` or `tokens`.
    pub kind: String,
    pub limit: Option<u64>,
    pub remaining: Option<u64>,
    /// In Unix milliseconds.
    pub resets_at: Option<u64>,
}

/// OpenAI writes `x-ratelimit-remaining-tokens`, Anthropic `anthropic-ratelimit-tokens-remaining`, and OpenRouter
/// `x-ratelimit-remaining`.
pub fn read(headers: &[Header], at_ms: u64) -> Vec<Quota> {
    let mut quotas = BTreeMap::<&str, Quota>::new();
    for Header { name, value } in headers {
        let (field, kind) = match name.split_once("-ratelimit-") {
            Some(("x", rest)) => rest.split_once('-').unwrap_or((rest, "requests")),
            Some((_, rest)) => rest.rsplit_once('-').map_or((rest, "requests"), |(kind, field)| (field, kind)),
            None => continue,
        };
        let quota = quotas.entry(kind).or_insert_with(|| Quota { kind: kind.to_owned(), ..Quota::default() });
        match field {
            "limit" => quota.limit = value.parse().ok(),
            "remaining" => quota.remaining = value.parse().ok(),
            "reset" => quota.resets_at = reset_ms(value, at_ms),
            _ => {}
        }
    }
    quotas.into_values().filter(|quota| quota.remaining.is_some()).collect()
}

/// A time, a wait such as `6m0s`, or a number whose size tells whether it is a wait or a Unix time.
fn reset_ms(text: &str, at_ms: u64) -> Option<u64> {
    let after = |wait_ms: u64| at_ms.saturating_add(wait_ms);
    match (text.parse::<f64>(), text.parse::<Timestamp>()) {
        (Ok(ms @ 1e12..), _) => Some(ms as u64),
        (Ok(seconds @ 1e9..), _) => Some((seconds * 1000.0) as u64),
        (Ok(seconds), _) => Some(after((seconds * 1000.0) as u64)),
        (_, Ok(time)) => time.as_millisecond().try_into().ok(),
        _ => text.parse::<SignedDuration>().ok()?.as_millis().try_into().ok().map(after),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vendors_headers_give_the_same_quota() {
        const NOW: u64 = 1_800_000_000_000;
        let openai = ["x-ratelimit-remaining-requests", "x-ratelimit-reset-requests"];
        let anthropic = ["anthropic-ratelimit-requests-remaining", "anthropic-ratelimit-requests-reset"];
        let bare = ["x-ratelimit-remaining", "x-ratelimit-reset"];
        for (names, reset) in [
            (openai, "1m30s"),
            (openai, "90000ms"),
            (openai, "90"),
            (anthropic, "2027-01-15T08:01:30Z"),
            (bare, "1800000090"),
            (bare, "1800000090000"),
        ] {
            let header = |(name, value): (&str, &str)| Header { name: name.into(), value: value.into() };
            let headers: Vec<_> = names.into_iter().zip(["7", reset]).map(header).collect();
            let quota =
                Quota { kind: "requests".into(), limit: None, remaining: Some(7), resets_at: Some(NOW + 90_000) };
            assert_eq!(read(&headers, NOW), [quota], "{reset}");
        }
    }
}
