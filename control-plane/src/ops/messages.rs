//! Between the service's messages and the editor's own types.

use prost_types::value::Kind;
use prost_types::{ListValue, Struct};
use serde_json::json;
use tonic::{Code, Status};
use turnout_config::Problem;
use turnout_editor::{Change, Edit, Entry, Error, Value};
use turnout_proto::ops as pb;
use turnout_routing::Question;

use crate::editing::Rollout;

/// A status message travels in a header, which clients limit to as little as 8 KiB.
const LONGEST_MESSAGE: usize = 2000;

pub fn refusal(error: Error) -> Status {
    let code = match error {
        Error::Invalid(_) => Code::InvalidArgument,
        Error::AdminOnly(_) => Code::PermissionDenied,
        Error::Stale { .. } => Code::Aborted,
        Error::ReadOnly(_) | Error::BrokenOnDisk(_) => Code::FailedPrecondition,
        Error::UnknownVersion(_) => Code::NotFound,
        Error::Archive(_) => Code::Unavailable,
        Error::Io { .. } => Code::Internal,
    };
    let mut message = error.to_string();
    if message.len() > LONGEST_MESSAGE {
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        message.push_str("… (`turnout check` prints the rest)");
    }
    Status::new(code, message)
}

pub fn lines(problems: &[Problem]) -> Vec<String> {
    problems.iter().map(Problem::to_string).collect()
}

pub fn edit(change: Change, base_version: String, note: String) -> Edit {
    Edit { change, base_version: Some(base_version).filter(|version| !version.is_empty()), note }
}

pub fn push(files: Option<pb::Files>) -> Result<Change, Status> {
    let files = files.filter(|files| files.routing.is_some() || files.fallback.is_some());
    let pb::Files { routing, fallback } =
        files.ok_or_else(|| Status::invalid_argument("give files.routing or files.fallback"))?;
    Ok(Change::Push { routing, fallback })
}

pub fn patch(patch: Option<pb::MergePatch>) -> Result<Change, Status> {
    let pb::MergePatch { routing, fallback } =
        patch.ok_or_else(|| Status::invalid_argument("give patch.routing or patch.fallback"))?;
    let [routing, fallback] = [routing, fallback].map(|fields| yaml(fields.map(Kind::StructValue)));
    Ok(Change::Patch { routing, fallback })
}

fn yaml(kind: Option<Kind>) -> Value {
    match kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => flag.into(),
        Some(Kind::NumberValue(number)) => number.into(),
        Some(Kind::StringValue(text)) => text.into(),
        Some(Kind::ListValue(list)) => list.values.into_iter().map(|item| yaml(item.kind)).collect(),
        Some(Kind::StructValue(map)) => {
            Value::Mapping(map.fields.into_iter().map(|(key, value)| (key.into(), yaml(value.kind))).collect())
        }
    }
}

fn protobuf(json: serde_json::Value) -> prost_types::Value {
    use serde_json::Value as Json;
    let kind = match json {
        Json::Null => Kind::NullValue(0),
        Json::Bool(flag) => Kind::BoolValue(flag),
        Json::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Json::String(text) => Kind::StringValue(text),
        Json::Array(items) => Kind::ListValue(ListValue { values: items.into_iter().map(protobuf).collect() }),
        Json::Object(map) => Kind::StructValue(fields(map)),
    };
    prost_types::Value { kind: Some(kind) }
}

fn fields(map: serde_json::Map<String, serde_json::Value>) -> Struct {
    Struct { fields: map.into_iter().map(|(key, value)| (key, protobuf(value))).collect() }
}

pub fn question(request: pb::ResolveRequest) -> Result<Question, Status> {
    let pb::ResolveRequest { job, agent, complexity, model, key, directive, network, wire, .. } = request;
    let pb::ResolveRequest { tools, images, subagent, classified, input_tokens, max_output, .. } = request;
    let words = serde_json::from_value(json!({ "network": network, "wire": wire }));
    let words = words.map_err(|error| Status::invalid_argument(format!("network or wire: {error}")))?;
    Ok(Question {
        job,
        agent,
        complexity,
        model,
        key,
        directive,
        tools,
        images,
        subagent,
        classified,
        input_tokens,
        max_output,
        ..words
    })
}

pub fn resolution(answer: serde_json::Value) -> pb::Resolution {
    let summary = answer["summary"].as_str().unwrap_or_default().to_owned();
    pb::Resolution { summary, explanation: answer.as_object().cloned().map(fields) }
}

pub fn entry(Entry { version, previous_version, at, by, action, note, changes }: Entry) -> pb::HistoryEntry {
    let (previous_version, action) = (previous_version.unwrap_or_default(), action.name().to_owned());
    pb::HistoryEntry {
        version,
        previous_version,
        at: std::time::SystemTime::try_from(at).ok().map(Into::into),
        by,
        action,
        note,
        changes,
    }
}

impl From<Rollout> for pb::Status {
    fn from(rollout: Rollout) -> Self {
        let served = rollout.is_served();
        let envoys = rollout.envoys.into_iter().map(|envoy| pb::Envoy {
            node: envoy.node,
            version: envoy.config_version.as_deref().unwrap_or_default().to_owned(),
            error: envoy.error.unwrap_or_default(),
        });
        Self {
            version: rollout.version.to_string(),
            served,
            envoys: envoys.collect(),
            error: rollout.error.unwrap_or_default(),
        }
    }
}
