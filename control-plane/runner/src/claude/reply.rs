//! The CLI's JSON lines, as the events of one Messages stream.

use serde_json::{Value, json};

use super::Failure;

pub enum Step {
    Nothing,
    Event(Value),
    Failed(Failure),
}

#[derive(Default)]
pub struct Reader {
    /// The model's own reason. The CLI also closes a broken stream, without one, before it says what broke.
    stop_reason: Option<Value>,
    /// The CLI reports a refusal or a full output as an error, which may come before the stream's own ending.
    complaint: Option<Failure>,
}

impl Reader {
    pub fn read(&mut self, mut line: Value) -> Step {
        match line["type"].as_str() {
            Some("stream_event") if line["event"].is_object() => self.event(line["event"].take()),
            Some("assistant") if line["is_api_error_message"] == true => {
                self.complaint = Some(failure(&line, line["message"]["content"][0]["text"].as_str()));
                Step::Nothing
            }
            Some("result") => {
                Step::Failed(self.complaint.take().unwrap_or_else(|| failure(&line, line["result"].as_str())))
            }
            _ => Step::Nothing,
        }
    }

    fn event(&mut self, event: Value) -> Step {
        if event["type"] == "message_delta" {
            self.stop_reason = Some(event["delta"]["stop_reason"].clone()).filter(Value::is_string);
        }
        let closes = event["type"] == "message_delta" || event["type"] == "message_stop";
        if closes && self.stop_reason.is_none() { Step::Nothing } else { Step::Event(event) }
    }
}

fn failure(line: &Value, said: Option<&str>) -> Failure {
    let message =
        line["api_error_params"]["server_message"].as_str().or(said).unwrap_or("the claude CLI gave no answer");
    let status =
        line["api_error_status"].as_u64().and_then(|it| it.try_into().ok()).filter(|it| (400..600).contains(it));
    match (status, line["error"].as_str()) {
        _ if message.starts_with("Prompt is too long") => Failure::invalid(too_long(message)),
        (Some(status), _) => Failure::new(status, line["api_error_type"].as_str().unwrap_or("api_error"), message),
        (None, Some("rate_limit" | "billing_error")) => Failure::new(429, "rate_limit_error", message),
        (None, Some("invalid_request")) => Failure::invalid(message),
        (None, Some("server_error")) => Failure::new(502, "api_error", message),
        // A logout, above all. It is no fault of the caller's, and the chain goes on.
        (None, _) => Failure::unavailable(message),
    }
}

/// In the API's own words, which callers and the router read the model's window from.
fn too_long(message: &str) -> String {
    let number = |lead: &str| message.split_once(lead)?.1.split([' ', ')']).next()?.parse::<u64>().ok();
    match number("is ~").zip(number("(limit ")) {
        Some((size, limit)) => format!("prompt is too long: {size} tokens > {limit} maximum"),
        None => "prompt is too long".to_owned(),
    }
}

/// Adds one event to the message that the stream spells out. `message` is an object.
pub fn fold(message: &mut Value, event: Value) {
    let fields = |key: &str| event[key].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    match event["type"].as_str() {
        Some("message_start") if event["message"].is_object() => *message = event["message"].clone(),
        Some("content_block_start") => {
            message["content"].as_array_mut().into_iter().for_each(|it| it.push(event["content_block"].clone()));
        }
        Some("content_block_delta") => {
            let block = message["content"].as_array_mut().and_then(|blocks| blocks.last_mut()?.as_object_mut());
            let piece = fields("delta").find(|(key, _)| matches!(key.as_str(), "text" | "thinking" | "signature"));
            if let Some((block, (key, Value::String(piece)))) = block.zip(piece)
                && let Value::String(whole) = block.entry(key).or_insert(json!(""))
            {
                whole.push_str(piece);
            }
        }
        Some("message_delta") => {
            fields("delta").for_each(|(key, value)| message[key] = value.clone());
            if let Some(usage) = message["usage"].as_object_mut() {
                usage.extend(fields("usage").map(|(key, value)| (key.clone(), value.clone())));
            }
        }
        _ => {}
    }
}
