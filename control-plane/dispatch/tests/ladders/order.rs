use crate::*;

#[test]
fn rung_order_is_the_ladder() {
    let view = view(json!({}));
    assert_eq!(view.order, ["flash", "pro", "sonnet", "pool", "primary"]);
    assert!(view.survey(Platform::Posix).ends_with("\nuse: flash (the first ready lane in tier medium)"));
}

#[test]
fn a_tier_picks_its_own_ladder() {
    assert_eq!(view(json!({ "tier": "low" })).order, ["cheap", "lite"]);
    let unknown = view(json!({ "tier": "xhigh" }));
    assert_eq!(unknown.next, None);
    assert_eq!(unknown.reason, r#"there is no ladder for tier "xhigh"; the tiers are low, medium"#);
}

#[test]
fn the_default_tier_is_the_subagents_pool_then_medium_then_the_first() {
    let mut dispatch = dispatch();
    dispatch.ladders.push(("high".into(), Vec::new()));
    for tier in ["high", "medium", "low"] {
        assert_eq!(dispatch.tier(None, &Router), Some(tier));
        dispatch.ladders.pop();
    }
}

#[test]
fn without_a_ladder_there_is_no_opinion() {
    let view = look(&Dispatch::default(), &Cooldowns::default(), json!({}));
    assert_eq!((view.next, &*view.reason), (None, "no ladder is configured, so turnout has no opinion"));
}

#[test]
fn a_named_lane_is_honoured_while_it_cools_down() {
    let view = look(&dispatch(), &after(&[json!({ "exhausted": "pro" })]), json!({ "lane": "pro" }));
    assert_eq!(view.order, ["pro"]);
    assert_eq!(view.reason, "you named it, though it is cooling down until 2027-01-15T08:15:00Z");
}

#[test]
fn an_unknown_lane_is_not_served_by_another() {
    for query in [json!({ "lane": "nope" }), json!({ "after": "nope" })] {
        let view = view(query);
        assert!(view.next.is_none() && view.reason.contains(r#"has no lane "nope""#), "{}", view.reason);
    }
}

#[test]
fn after_gives_the_first_ready_rung_past_one() {
    let cooldowns = after(&[json!({ "exhausted": "sonnet" })]);
    assert_eq!(look(&dispatch(), &cooldowns, json!({ "after": "pro" })).order, ["pool", "primary"]);
    assert_eq!(view(json!({ "after": "primary" })).reason, "no lane is ready after primary");
}

#[test]
fn a_parked_rung_is_listed_and_never_chosen() {
    let mut dispatch = dispatch();
    dispatch.ladders[1].1[0].enabled = false;
    let view = look(&dispatch, &Cooldowns::default(), json!({}));
    assert_eq!((view.ladder[0].state, &*view.order[0]), (LaneState::Disabled, "pro"));
    assert_eq!(look(&dispatch, &Cooldowns::default(), json!({ "lane": "flash" })).next, None);
}

#[test]
fn a_named_model_is_one_lane_with_no_walk() {
    let view = view(json!({ "model": "acme/a-1", "host": "unknown" }));
    assert_eq!(view.order, ["acme/a-1"]);
    assert_eq!(view.next.unwrap().invoke.unwrap().args, ["-p", TASK, "--model", "acme/a-1"]);
}

#[test]
fn a_spec_that_cannot_be_served_is_passed_over() {
    let reason = view(json!({ "model": "pool/drained" })).reason;
    assert_eq!(reason, r#"lane "pool/drained" cannot be used: it has no members"#);
}

#[test]
fn a_model_cannot_smuggle_in_a_flag_or_a_placeholder() {
    for query in [json!({ "model": "--x/y" }), json!({ "model": "a/{task}" }), json!({ "model": "a/b", "lane": "c" })] {
        assert!(from_value::<Query>(query).unwrap().check().is_err());
    }
}
