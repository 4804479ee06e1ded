use jiff::SignedDuration;

use crate::*;

#[test]
fn rungs_of_one_bucket_cool_together_and_rungs_of_one_binary_do_not() {
    let cooldowns = after(&[json!({ "exhausted": "flash" })]);
    assert_eq!(look(&dispatch(), &cooldowns, json!({})).order, ["sonnet", "pool", "primary"]);
    assert_eq!(look(&dispatch(), &cooldowns, json!({ "tier": "low" })).order, ["cheap"]);
}

#[test]
fn a_bucket_and_a_lane_of_one_name_are_two_balances() {
    assert_eq!(after(&[json!({ "exhausted": "flash" })]).ready_at("gemini", None, NOW), None);
}

#[test]
fn the_outcome_sets_the_cooldown_and_the_vendors_reset_beats_it() {
    for (mut change, seconds) in [
        (json!({}), 900),
        (json!({ "outcome": "rate_limited" }), 900),
        (json!({ "outcome": "quota_exhausted" }), 3600),
        (json!({ "outcome": "quota_exhausted", "retryAfterMs": 5000 }), 5),
        (json!({ "outcome": "rate_limited", "retryAfterMs": 7_200_000 }), 7200),
        (json!({ "retryAfterMs": 5000, "ttlMs": 9000 }), 9),
        (json!({ "ttlMs": u64::MAX }), 30 * 86_400),
    ] {
        change["exhausted"] = "pool".into();
        let ready_at = after(&[change.clone()]).ready_at("pool", None, NOW);
        assert_eq!(ready_at, Some(NOW + SignedDuration::from_secs(seconds)), "{change}");
    }
}

#[test]
fn a_skipped_rung_is_first_again_after_its_reset() {
    let (cooldowns, later) = (after(&[json!({ "exhausted": "flash" })]), NOW + SignedDuration::from_mins(15));
    assert_eq!(dispatch().view(&Query::default(), &cooldowns, &Router, later).order[0], "flash");
}

#[test]
fn clear_resets_one_balance_or_all() {
    let cleared = |what: Value| {
        let changes = [json!({ "exhausted": "flash" }), json!({ "exhausted": "pool" }), json!({ "clear": what })];
        look(&dispatch(), &after(&changes), json!({})).order
    };
    assert_eq!(cleared("pro".into()), ["flash", "pro", "sonnet", "primary"]);
    assert_eq!(cleared(true.into()).len(), 5);
}

#[test]
fn a_bad_report_changes_nothing() {
    let before = after(&[json!({ "exhausted": "flash" })]);
    for change in [
        json!({}),
        json!({ "clear": false }),
        json!({ "clear": "nope" }),
        json!({ "exhausted": "nope" }),
        json!({ "exhausted": "pool", "clear": true }),
    ] {
        let mut cooldowns = before.clone();
        assert!(cooldowns.apply(&from_value(change).unwrap(), &dispatch(), "medium", NOW).is_err());
        assert_eq!(cooldowns, before);
    }
}
