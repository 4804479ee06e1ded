//! Replies as a caller reads them, on any wire.

use std::fmt;

use reqwest::header::HeaderMap;
use serde_json::Value;

/// A server-sent event.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub name: Option<String>,
    pub data: String,
}

impl Event {
    /// `null` if the data is not JSON, as for `[DONE]`.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.data).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The connection failed before the body's end.
    pub broken: bool,
}

impl Reply {
    /// Asserts a 200 that arrived whole.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status == 200 && !self.broken, "{self:?}");
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `provider/model`.
    #[track_caller]
    pub fn served_by(&self) -> &str {
        self.header("x-turnout-served-by").unwrap_or_else(|| panic!("no provider served {self:?}"))
    }

    #[track_caller]
    pub fn attempts(&self) -> usize {
        self.header("x-turnout-attempts").and_then(|count| count.parse().ok()).unwrap_or_else(|| panic!("{self:?}"))
    }

    /// The body as it came.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn is_stream(&self) -> bool {
        self.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"))
    }

    /// The complete events.
    pub fn events(&self) -> Vec<Event> {
        let text = self.raw().replace("\r\n", "\n");
        let event = |block: &str| {
            let field = |name| block.lines().filter_map(move |line| line.strip_prefix(name)).map(str::trim_start);
            let data: Vec<_> = field("data:").collect();
            (!data.is_empty()).then(|| Event { name: field("event:").next().map(str::to_owned), data: data.join("\n") })
        };
        text.split_inclusive("\n\n").filter(|block| block.ends_with("\n\n")).filter_map(event).collect()
    }

    /// The events' JSON, or the body's.
    fn values(&self) -> Vec<Value> {
        if self.is_stream() { self.events().iter().map(Event::json).collect() } else { vec![self.json()] }
    }

    /// What the model said, streamed or not.
    pub fn text(&self) -> String {
        let said = |value: &Value| {
            let (choice, is_delta) = (&value["choices"][0], value["type"] == "response.output_text.delta");
            let blocks = items(&value["output"]).filter(|item| item["type"] == "message").chain([value]);
            let whole = blocks.flat_map(|message| items(&message["content"])).map(|block| &block["text"]);
            let pieces = [&choice["message"]["content"], &choice["delta"]["content"], &value["delta"]["text"]];
            whole.chain(pieces).chain(is_delta.then_some(&value["delta"])).filter_map(Value::as_str).collect::<String>()
        };
        self.values().iter().map(said).collect()
    }

    /// The tools that the model called, streamed or not.
    pub fn tool_calls(&self) -> Vec<ToolCall> {
        let mut calls: Vec<ToolCall> = Vec::new();
        let mut add = |id: &Value, name: &Value, arguments: &str| {
            if let (Some(id), Some(name)) = (id.as_str(), name.as_str()) {
                calls.push(ToolCall { id: id.to_owned(), name: name.to_owned(), arguments: String::new() });
            }
            if let Some(last) = calls.last_mut() {
                last.arguments.push_str(arguments);
            }
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for value in self.values() {
            let choice = &value["choices"][0];
            for call in items(&choice["message"]["tool_calls"]).chain(items(&choice["delta"]["tool_calls"])) {
                add(&call["id"], &call["function"]["name"], &text(&call["function"]["arguments"]));
            }
            let done = (value["type"] == "response.output_item.done").then_some(&value["item"]);
            for item in items(&value["output"]).chain(done) {
                add(&item["call_id"], &item["name"], &(text(&item["arguments"]) + &text(&item["input"])));
            }
            for block in items(&value["content"]).filter(|block| block["type"] == "tool_use") {
                add(&block["id"], &block["name"], &block["input"].to_string());
            }
            add(&value["content_block"]["id"], &value["content_block"]["name"], &text(&value["delta"]["partial_json"]));
        }
        calls
    }

    /// The error object of the body or of an event, on any wire. `null` if there is none.
    pub fn error(&self) -> Value {
        let error = |value: Value| {
            let nested = [&value["error"], &value["response"]["error"]].into_iter().find(|error| error.is_object());
            nested.or((value["type"] == "error").then_some(&value)).cloned()
        };
        self.values().into_iter().find_map(error).unwrap_or_default()
    }

    /// Whether a stream ended as a successful one does.
    pub fn completed(&self) -> bool {
        let terminal = |last: &Event| {
            last.data == "[DONE]" || matches!(last.json()["type"].as_str(), Some("message_stop" | "response.completed"))
        };
        !self.broken && self.events().last().is_some_and(terminal) && self.error().is_null()
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let broken = if self.broken { " (broken)" } else { "" };
        write!(f, "{}{broken} {:?}\n{:.4000}", self.status, self.headers, self.raw())
    }
}

/// A reply that is still arriving.
pub struct Stream {
    response: reqwest::Response,
    /// The status, the headers and the body so far.
    pub seen: Reply,
}

impl Stream {
    pub(crate) fn new(response: reqwest::Response) -> Self {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { response, seen: Reply { status, headers, body: Vec::new(), broken: false } }
    }

    /// Reads one more piece. False at the end.
    pub async fn read(&mut self) -> bool {
        match self.response.chunk().await {
            Ok(Some(chunk)) => self.seen.body.extend(chunk),
            Ok(None) => return false,
            Err(error) => {
                assert!(!error.is_timeout(), "the reply stalled: {:?}", self.seen);
                self.seen.broken = true;
            }
        }
        !self.seen.broken
    }

    /// Reads a stream until the model has said something.
    pub async fn first_text(&mut self) -> String {
        while !self.seen.is_stream() || self.seen.text().is_empty() {
            assert!(self.read().await, "the reply ended with no text: {:?}", self.seen);
        }
        self.seen.text()
    }

    pub async fn finish(mut self) -> Reply {
        while self.read().await {}
        self.seen
    }
}
