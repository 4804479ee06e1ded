//! A smart-routed call as the API shows it: the filter's account, with what the judge and the user said.

use jiff::Timestamp;
use serde_json::{Value, json};
use turnout_ledger::{LabelKind, SmartCall};
use turnout_signals::Tier;

pub fn story(call: &SmartCall) -> Value {
    let mut story: Value = serde_json::from_str(&call.account).unwrap_or_default();
    let hearing: Option<serde_json::Map<String, Value>> =
        call.hearing.as_deref().and_then(|hearing| serde_json::from_str(hearing).ok());
    let judge = &mut story["routing"]["judge"];
    // The filter's own error stands: a verdict that came too late was not used.
    for (field, value) in hearing.unwrap_or_default() {
        if judge[&field].is_null() {
            judge[&field] = value;
        }
    }
    if let Some(note) = note(judge) {
        story["routing_reasoning"] =
            format!("{} {note}", story["routing_reasoning"].as_str().unwrap_or_default()).into();
    }
    story["request_id"] = json!(call.id);
    story["served_by"] = json!((!call.provider.is_empty()).then(|| format!("{}/{}", call.provider, call.model)));
    story["prompt"] = json!(call.prompt);
    story["feedback"] = json!(call.feedback);
    story
}

fn note(judge: &Value) -> Option<String> {
    if let Some(error) = judge["error"].as_str() {
        return Some(format!("judge-error={error}"));
    }
    let used = match [&judge["shadow"], &judge["owns_tier"]].map(|flag| *flag == true) {
        [true, _] => "judge-shadow",
        [_, true] => "judge",
        _ => "judge-held",
    };
    let abstained = (judge["answered"] == true).then(|| "judge=abstained".to_owned());
    judge["tier"].as_str().map(|tier| format!("{used}={tier}")).or(abstained)
}

pub fn export_row(at_us: i64, kind: LabelKind, call: &SmartCall) -> Value {
    let (story, created_at) = (story(call), Timestamp::from_microsecond(at_us).map(|at| format!("{at:.6}")).ok());
    let ensemble = &story["routing"]["ensemble_complexity"];
    match kind {
        LabelKind::Feedback => json!({
            "format": "feedback",
            "request_id": call.id,
            "created_at": created_at,
            "prompt": call.prompt,
            "model": story["served_by"],
            "signal": call.feedback,
            "tier": story["routing_tier"],
            "complexity": story["routing_complexity"],
            "confidence": story["routing_confidence"],
        }),
        LabelKind::Hearing => json!({
            "format": "judge_shadow",
            "request_id": call.id,
            "created_at": created_at,
            "prompt": call.prompt,
            "resolved_model": story["resolved_model"],
            "ensemble_tier": ensemble.as_f64().map(Tier::of),
            "ensemble_complexity": ensemble,
            "ensemble_confidence": story["routing_confidence"],
            "judge": story["routing"]["judge"],
            "signal": call.feedback,
        }),
    }
}
