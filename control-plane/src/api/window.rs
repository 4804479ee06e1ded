//! The stretch of time that a question is about.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use turnout_ledger::{DAY_MS, HOUR_MS, Window};

use super::Refusal;

/// `hours` counts back from now, and is `default_hours` when no start is given.
pub fn parse(
    [hours, since, until]: [Option<&str>; 3],
    default_hours: &str,
    now: Timestamp,
) -> Result<(Window, Option<f64>), Refusal> {
    let until_ms = until.map(|text| edge("until", text, DAY_MS, now)).transpose()?.flatten();
    let (since_ms, hours) = match (since, hours) {
        (Some(_), Some(_)) => return Err(Refusal::invalid("give hours or since, and not both")),
        (Some(text), None) => (edge("since", text, 0, now)?, None),
        (None, hours) => match hours.unwrap_or(default_hours) {
            "all" => (None, None),
            text => {
                let hours = text.parse::<f64>().ok().filter(|hours| hours.is_finite());
                let hours =
                    hours.ok_or_else(|| Refusal::invalid(format!("hours: {text:?} is not a number, or all")))?;
                let hours = hours.max(1.0);
                (Some(now.as_millisecond().saturating_sub((hours * HOUR_MS as f64) as i64)), Some(hours))
            }
        },
    };
    if since_ms.zip(until_ms).is_some_and(|(since, until)| since > until) {
        return Err(Refusal::invalid("until is before the start of the window; set an earlier since"));
    }
    Ok((Window::new(since_ms, until_ms), hours))
}

/// `into_day_ms` is where in its day a bare date falls. `None` is an open edge.
fn edge(name: &str, text: &str, into_day_ms: i64, now: Timestamp) -> Result<Option<i64>, Refusal> {
    let utc = |time: DateTime| Some(time.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp().as_millisecond());
    let ms = if text == "all" {
        return Ok(None);
    } else if let Ok(time) = text.parse::<Timestamp>() {
        Some(time.as_millisecond())
    } else if let Ok(date) = Date::strptime("%F", text) {
        utc(date.into()).map(|midnight| midnight + into_day_ms)
    } else if let Ok(age) = text.parse::<Span>() {
        now.to_zoned_datetime(TimeZone::UTC).checked_sub(age.abs()).ok().and_then(|time| utc(time.datetime()))
    } else {
        text.parse().ok().filter(|_| text.contains(':')).and_then(utc)
    };
    let expected = "a date such as 2026-03-01, a time such as 2026-03-01T12:00:00Z, an age such as 7d or 12h, or all";
    ms.map(Some).ok_or_else(|| Refusal::invalid(format!("{name}: {text:?} is not {expected}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges(query: [Option<&str>; 3]) -> Option<serde_json::Value> {
        let (window, _) = parse(query, "24", "2026-03-10T12:00:00Z".parse().unwrap()).ok()?;
        let window = serde_json::to_value(window).unwrap();
        Some(serde_json::json!([window["since"], window["until"]]))
    }

    #[test]
    fn a_start_is_a_date_a_time_an_age_or_hours() {
        for (query, since) in [
            ([None, None, None], Some("2026-03-09T12:00:00Z")),
            ([Some("0"), None, None], Some("2026-03-10T11:00:00Z")),
            ([Some("all"), None, None], None),
            ([Some("1e300"), None, None], None),
            ([None, Some("7d"), None], Some("2026-03-03T12:00:00Z")),
            ([None, Some("2026-03-01"), None], Some("2026-03-01T00:00:00Z")),
            ([None, Some("2026-03-01 09:30"), None], Some("2026-03-01T09:30:00Z")),
            ([None, Some("2026-03-01T09:30:00+02:00"), None], Some("2026-03-01T07:30:00Z")),
        ] {
            assert_eq!(edges(query), Some(serde_json::json!([since, null])), "{query:?}");
        }
    }

    #[test]
    fn an_end_date_includes_its_day() {
        let expected = serde_json::json!(["2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z"]);
        assert_eq!(edges([None, Some("2026-03-01"), Some("2026-03-01")]), Some(expected));
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for since in ["", "7", "01/02/2026", "2026-02-30", "yesterday"] {
            assert_eq!(edges([None, Some(since), None]), None, "{since}");
        }
        assert_eq!(edges([Some("NaN"), None, None]), None);
        assert_eq!(edges([Some("1"), Some("1d"), None]), None);
        assert_eq!(edges([None, Some("1d"), Some("2d")]), None);
    }
}
