//! When a vendor says that a spent balance is back.

use jiff::fmt::friendly::SpanParser;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, SpanRelativeTo, ZonedDateTime};

const LEADS: [&str; 4] = ["try again ", "retry", "resets ", "reset "];
const FILLERS: [&str; 4] = ["in", "after", "after:", "at"];

/// In milliseconds from `now`.
pub fn stated_ms(text: &str, now: &ZonedDateTime) -> Option<u64> {
    let lower = text.to_ascii_lowercase();
    let mut ends = LEADS.iter().flat_map(|lead| lower.match_indices(lead)).map(|(at, lead)| at + lead.len());
    let wait = ends.find_map(|end| {
        let words = text[end..].trim_start_matches('-').split_whitespace();
        let words: Vec<&str> =
            words.skip_while(|word| FILLERS.contains(&&*word.to_ascii_lowercase())).take(6).collect();
        // The longest run of words that reads as a time.
        (1..=words.len()).rev().find_map(|count| {
            let phrase = words[..count].join(" ").to_ascii_lowercase();
            let phrase = phrase.trim_end_matches(['.', ',', ';', ')', '"']);
            duration(phrase).or_else(|| until_clock(phrase, words.get(count).copied(), now))
        })
    });
    wait?.as_millis().try_into().ok().filter(|ms| *ms > 0)
}

fn duration(phrase: &str) -> Option<SignedDuration> {
    SpanParser::new().parse_span(phrase).ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

/// `3pm` or `3:05 pm`, in the zone that the next word names in brackets, or else in this machine's.
fn until_clock(phrase: &str, next: Option<&str>, now: &ZonedDateTime) -> Option<SignedDuration> {
    let phrase = phrase.replace(' ', "");
    let time = ["%I:%M%P", "%I%P"].iter().find_map(|format| strtime::parse(format, &phrase).ok()?.to_time().ok())?;
    let zone = next.and_then(|word| TimeZone::get(word.strip_prefix('(')?.split(')').next()?).ok());
    let today = now.with_time_zone(zone.unwrap_or_else(|| now.time_zone().clone())).with().time(time).build().ok()?;
    Some(now.duration_until(&if today > *now { today } else { today.tomorrow().ok()? }))
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn seconds(text: &str) -> Option<u64> {
        stated_ms(text, &"2027-01-02T14:00+01:00[+01:00]".parse().unwrap()).map(|ms| ms / 1000)
    }

    #[test]
    fn a_reset_is_read_as_a_wait_or_as_a_time_of_day() {
        assert_eq!(seconds("Please try again in 20.5s. Visit the docs"), Some(20));
        assert_eq!(seconds("Try again in 1 day 2 hours."), Some(93_600));
        assert_eq!(seconds("Your quota will reset after 1h30m"), Some(5400));
        assert_eq!(seconds("retry after 45 seconds"), Some(45));
        assert_eq!(seconds("or try again at 3:05 PM."), Some(3900));
        assert_eq!(seconds("limit hit · resets 12pm (UTC)"), Some(23 * 3600));
        assert_eq!(seconds("try again later; retry 3 of 5"), None);
    }

    proptest::proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_is_read_without_a_panic(text in "(resets |retry|in |[0-9]{1,20}|pm|:|h|days| |\\(|İ|é|-){0,12}") {
            assert_ne!(stated_ms(&text, &ZonedDateTime::default()), Some(0));
        }
    }
}
