//! What the simulated model says, whatever the wire.

use serde_json::{Map, Value, json};

/// The command that the model gives a client's shell tool.
pub const TOOL_COMMAND: &str = "echo simulated   tool   ran";
/// What that prints. The command does not hold this text, so finding it proves that a shell ran.
pub const TOOL_OUTPUT: &str = "simulated tool ran";

/// The tokens that each reply reports. The four add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Usage {
    pub const DEFAULT: Self = Self { input: 200, cache_read: 1_000, cache_write: 50, output: 20 };

    pub(crate) fn prompt(self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }
}

#[derive(Clone)]
pub(crate) struct Script {
    /// The final text, one piece to an event.
    pub text: Vec<String>,
    pub thinking: bool,
    pub calls_per_round: usize,
    pub rounds: usize,
    /// The tool to call and its arguments, in place of the shell.
    pub tool: Option<(String, Value)>,
    pub usage: Usage,
}

/// A tool that a request offers.
pub(crate) struct Tool<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    /// `None` for a freeform tool.
    pub schema: Option<&'a Value>,
}

/// What a checked request asks for.
#[derive(Default)]
pub(crate) struct Ask<'a> {
    pub tools: Vec<Tool<'a>>,
    pub tool_results: usize,
    /// Set when the request leaves the model no choice.
    pub thinking: Option<bool>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub name: String,
    pub namespace: Option<String>,
    pub freeform: bool,
    pub arguments: String,
}

/// One reply: either calls or text, after any thinking.
pub(crate) struct Turn {
    /// Unique among all providers.
    pub id: String,
    pub model: String,
    pub thinking: Option<String>,
    pub calls: Vec<Call>,
    pub text: Vec<String>,
    pub usage: Usage,
}

impl Script {
    pub fn turn(&self, id: String, model: &str, ask: &Ask) -> Turn {
        let call = ask.tools.iter().find_map(|tool| self.call(tool));
        let call = call.filter(|_| ask.tool_results < self.rounds * self.calls_per_round);
        Turn {
            thinking: ask.thinking.unwrap_or(self.thinking).then(|| format!("Simulated thought {id}.")),
            id,
            model: model.to_owned(),
            text: if call.is_some() { Vec::new() } else { self.text.clone() },
            calls: call.map(|call| vec![call; self.calls_per_round]).unwrap_or_default(),
            usage: self.usage,
        }
    }

    fn call(&self, tool: &Tool) -> Option<Call> {
        // A translated name may have its namespace in front.
        let own_name = tool.name.rsplit("__").next().unwrap_or_default();
        let arguments = match (&self.tool, own_name) {
            (Some((name, arguments)), _) => (name == tool.name || name == own_name).then(|| arguments.clone())?,
            (None, "Bash" | "bash" | "exec_command") => fill(tool.schema?, TOOL_COMMAND),
            (None, "exec") => {
                let program = format!("text(await tools.exec_command({{cmd: {TOOL_COMMAND:?}}}))");
                tool.schema.map_or_else(|| json!(program), |schema| fill(schema, &program))
            }
            (None, "get_time") => json!({}),
            (None, _) => return None,
        };
        Some(Call {
            name: tool.name.to_owned(),
            namespace: tool.namespace.map(str::to_owned),
            freeform: tool.schema.is_none(),
            arguments: arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned),
        })
    }
}

/// Arguments with the value under each required name.
fn fill(schema: &Value, value: &str) -> Value {
    let names = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Value::Object(names.map(|name| (name.to_owned(), json!(value))).collect::<Map<_, _>>())
}

/// Text in two pieces, so that a reader has to join them.
pub(crate) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
