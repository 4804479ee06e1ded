//! Requests as a caller sends them.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Client, ClientBuilder, Method};
use serde_json::{Value, json};

use crate::{DEADLINE, Reply, Stream, Wire};

pub(crate) fn client_builder() -> ClientBuilder {
    #[expect(deprecated, reason = "loopback tests need no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([]).read_timeout(DEADLINE).connect_timeout(Duration::from_secs(30))
}

/// An HTTP client that uses no proxy and trusts no certificate.
pub fn client() -> Client {
    client_builder().build().expect("an HTTP client")
}

/// The least that a wire accepts: the model `default` and one message from the user.
pub fn body(wire: Wire, ask: &str) -> Value {
    let messages = json!([{"role": "user", "content": ask}]);
    match wire {
        Wire::Chat => json!({"model": "default", "messages": messages}),
        Wire::Responses => json!({"model": "default", "input": messages}),
        Wire::Messages => json!({"model": "default", "max_tokens": 1024, "messages": messages}),
    }
}

/// A request in the making. It owns all it needs, so it can be cloned and spawned.
#[derive(Clone)]
#[must_use]
pub struct Call {
    client: Client,
    method: Method,
    root: String,
    path: String,
    wire: Option<Wire>,
    headers: HeaderMap,
    json: Value,
    raw: Option<Vec<u8>>,
}

impl Call {
    pub fn new(client: &Client, method: Method, root: &str, path: &str) -> Self {
        let (client, root, path) = (client.clone(), root.to_owned(), path.to_owned());
        Self { client, method, root, path, wire: None, headers: HeaderMap::new(), json: Value::Null, raw: None }
    }

    /// A plain call on that wire that says `Hello`.
    pub fn on(client: &Client, root: &str, wire: Wire) -> Self {
        let call = Self { wire: Some(wire), ..Self::new(client, Method::POST, root, wire.path()) }.ask("Hello");
        if wire == Wire::Messages { call.header("anthropic-version", "2023-06-01") } else { call }
    }

    fn wire(&self) -> Wire {
        self.wire.expect("a call on one of the three wires")
    }

    /// Replaces the conversation with one message from the user.
    pub fn ask(self, text: &str) -> Self {
        let Value::Object(fields) = body(self.wire(), text) else { unreachable!("a body is an object") };
        fields.into_iter().fold(self, |call, (field, value)| {
            if value.is_array() || call.json[&field].is_null() { call.set(&field, value) } else { call }
        })
    }

    pub fn model(self, model: &str) -> Self {
        self.set("model", model)
    }

    pub fn streamed(self) -> Self {
        self.set("stream", true)
    }

    /// Offers the tool `get_time`, which a simulated provider calls.
    pub fn tools(self) -> Self {
        let schema = json!({"type": "object", "properties": {}});
        let tool = match self.wire() {
            Wire::Chat => json!({"type": "function", "function": {"name": "get_time", "parameters": schema}}),
            Wire::Responses => json!({"type": "function", "name": "get_time", "parameters": schema}),
            Wire::Messages => json!({"name": "get_time", "input_schema": schema}),
        };
        self.set("tools", json!([tool]))
    }

    /// Continues the conversation with all that a plain reply said, and the result for each of its tool calls.
    pub fn answering(mut self, reply: &Reply, result: &str) -> Self {
        let (said, calls) = (reply.json(), reply.tool_calls());
        let ids = calls.iter().map(|call| &call.id);
        let (field, more): (_, Vec<_>) = match self.wire() {
            Wire::Chat => {
                let results = ids.map(|id| json!({"role": "tool", "tool_call_id": id, "content": result}));
                ("messages", [said["choices"][0]["message"].clone()].into_iter().chain(results).collect())
            }
            Wire::Responses => {
                let results = ids.map(|id| json!({"type": "function_call_output", "call_id": id, "output": result}));
                ("input", said["output"].as_array().into_iter().flatten().cloned().chain(results).collect())
            }
            Wire::Messages => {
                let results: Vec<_> =
                    ids.map(|id| json!({"type": "tool_result", "tool_use_id": id, "content": result})).collect();
                let turn = json!({"role": "assistant", "content": said["content"]});
                ("messages", vec![turn, json!({"role": "user", "content": results})])
            }
        };
        self.json[field].as_array_mut().expect("a conversation").extend(more);
        self
    }

    /// Sets a top-level field of the body.
    pub fn set(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.json[field] = value.into();
        self
    }

    /// Replaces the body.
    pub fn json(self, json: Value) -> Self {
        Self { json, ..self }
    }

    /// Replaces the body with exactly these bytes.
    pub fn raw(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { raw: Some(bytes.into()), ..self }
    }

    pub fn path(self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(HeaderName::try_from(name).expect("a header name"), value.parse().expect("a header value"));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// The request, for what this type does not offer.
    pub fn request(self) -> reqwest::RequestBuilder {
        let request = self.client.request(self.method, self.root + &self.path);
        match self.raw.or_else(|| (!self.json.is_null()).then(|| self.json.to_string().into())) {
            Some(bytes) => request.header("content-type", "application/json").headers(self.headers).body(bytes),
            None => request.headers(self.headers),
        }
    }

    /// Sends it, and reads the reply to its end.
    pub async fn send(self) -> Reply {
        self.open().await.finish().await
    }

    /// Sends it, and waits for the reply's headers only. Dropping the stream hangs up.
    pub async fn open(self) -> Stream {
        self.try_open().await.expect("the request is answered")
    }

    pub async fn try_open(self) -> reqwest::Result<Stream> {
        self.request().send().await.map(Stream::new)
    }
}
