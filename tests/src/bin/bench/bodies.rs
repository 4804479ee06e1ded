//! Request bodies shaped like a coding agent's, with fields in the order that agents send them.

use serde_json::{Value, json};
use turnout_tests::Wire;

const TOOLS: usize = 20;
const RESULT_BYTES: usize = 3 * 1024;
const WORDS: [&str; 11] =
    ["entry", "buffer", "session", "offset", "reader", "segment", "index", "record", "cursor", "header", "payload"];

/// Where a body names its model.
pub const MODEL: &str = "@model@";

/// What most of a turn's bytes are.
#[derive(Clone, Copy, PartialEq)]
pub enum Filling {
    /// Tool results of source code.
    Code,
    /// The same, with `model` as the body's last field.
    CodeThenModel,
    /// Tool results of Chinese and Japanese text, in UTF-8.
    Cjk,
    /// The same in `\u` escapes, as Python writes it.
    EscapedCjk,
    /// Screenshots in base64. Chat only.
    Images,
    /// Messages of a few words each.
    ShortMessages,
}

/// About 100 bytes.
pub fn chat(wire: Wire, streamed: bool) -> String {
    let stream = if streamed { r#","stream":true"# } else { "" };
    envelope(wire, &[user("Say hello to the benchmark, please.")], stream, false)
}

/// An ask that is longer than the signals read.
pub fn long_ask() -> String {
    let ask = format!("Why does this drop the last record of a segment? Fix it, and add a test.\n{}", source_code(0));
    envelope(Wire::Chat, &[user(&ask)], "", false)
}

/// A conversation of at least that many bytes, with instructions and tools.
pub fn agent_turn(wire: Wire, bytes: usize, filling: Filling) -> String {
    let instructions = json!("You are a careful engineer. Read the code before you change it.\n".repeat(40));
    let tools = (0..TOOLS).map(|index| tool(wire, index)).collect::<Vec<_>>().join(",");
    let mut items = vec![user("Find out why the reader drops the last record of a segment.")];
    let rest = match wire {
        Wire::Chat => {
            items.insert(0, format!(r#"{{"role":"system","content":{instructions}}}"#));
            format!(r#","tools":[{tools}]"#)
        }
        Wire::Responses => format!(r#","instructions":{instructions},"tools":[{tools}],"store":false"#),
        Wire::Messages => format!(r#","system":{instructions},"tools":[{tools}]"#),
    };
    let mut size = envelope(wire, &items, &rest, false).len();
    while size < bytes {
        let round = round(wire, items.len(), filling);
        size += round.len() + 1;
        items.push(round);
    }
    envelope(wire, &items, &rest, filling == Filling::CodeThenModel)
}

fn envelope(wire: Wire, items: &[String], rest: &str, model_last: bool) -> String {
    let list = if wire == Wire::Responses { "input" } else { "messages" };
    let limit = if wire == Wire::Messages { r#","max_tokens":4096"# } else { "" };
    let mut fields = [format!(r#""model":"{MODEL}""#), format!(r#""{list}":[{}]{rest}{limit}"#, items.join(","))];
    fields.rotate_left(model_last.into());
    format!("{{{}}}", fields.join(","))
}

/// What the model said, and what it was told next.
fn round(wire: Wire, nth: usize, filling: Filling) -> String {
    let word = WORDS[nth % WORDS.len()];
    let said = format!(r#"{{"role":"assistant","content":"The {word} is in order."}}"#);
    let cjk = || {
        Value::from("读取器漏掉了最后一条记录。セグメントの末尾を確認してください。\n".repeat(RESULT_BYTES / 96))
            .to_string()
    };
    let escape = |it: char| if it.is_ascii() { it.to_string() } else { format!("\\u{:04x}", u32::from(it)) };
    match filling {
        Filling::Code | Filling::CodeThenModel => tool_round(wire, nth, &Value::from(source_code(nth)).to_string()),
        Filling::Cjk => tool_round(wire, nth, &cjk()),
        Filling::EscapedCjk => tool_round(wire, nth, &cjk().chars().map(escape).collect::<String>()),
        Filling::ShortMessages => format!("{said},{}", user(&format!("And the next {word}?"))),
        Filling::Images => {
            let url = ["data:image/png;base64,", &"iVBORw0KGgo+AAAA/NSUhEUgAABAAAAA".repeat(4_000)].concat();
            format!(r#"{said},{{"role":"user","content":[{{"type":"image_url","image_url":{{"url":"{url}"}}}}]}}"#)
        }
    }
}

fn user(text: &str) -> String {
    format!(r#"{{"role":"user","content":{}}}"#, json!(text))
}

fn tool(wire: Wire, index: usize) -> String {
    let about = json!("Reads a range of lines from a file, and gives each with its number.\n".repeat(6));
    let field = |kind: &str, about: &str| json!({"type": kind, "description": about});
    let schema = json!({"type": "object", "required": ["path"], "properties": {
        "path": field("string", "The file, relative to the project's root."),
        "offset": field("integer", "The first line to read."),
        "limit": field("integer", "How many lines to read."),
    }});
    let named = format!(r#""name":"read_{index}","description":{about}"#);
    match wire {
        Wire::Chat => format!(r#"{{"type":"function","function":{{{named},"parameters":{schema}}}}}"#),
        Wire::Responses => format!(r#"{{"type":"function",{named},"parameters":{schema}}}"#),
        Wire::Messages => format!(r#"{{{named},"input_schema":{schema}}}"#),
    }
}

/// A call and its result, which is a JSON string.
fn tool_round(wire: Wire, round: usize, result: &str) -> String {
    let (id, name) = (format!(r#""call_{round:06}""#), format!(r#""read_{}""#, round % TOOLS));
    let input = json!({"path": format!("src/{}.rs", WORDS[round % WORDS.len()]), "offset": round});
    let arguments = Value::from(input.to_string());
    match wire {
        Wire::Chat => format!(
            r#"{{"role":"assistant","content":null,"tool_calls":[{{"id":{id},"type":"function","function":{{"name":{name},"arguments":{arguments}}}}}]}},{{"role":"tool","tool_call_id":{id},"content":{result}}}"#
        ),
        Wire::Responses => format!(
            r#"{{"type":"function_call","call_id":{id},"name":{name},"arguments":{arguments}}},{{"type":"function_call_output","call_id":{id},"output":{result}}}"#
        ),
        Wire::Messages => format!(
            r#"{{"role":"assistant","content":[{{"type":"tool_use","id":{id},"name":{name},"input":{input}}}]}},{{"role":"user","content":[{{"type":"tool_result","tool_use_id":{id},"content":{result}}}]}}"#
        ),
    }
}

/// Code with the line breaks, quotes and backslashes that JSON has to escape: one in about 30 bytes.
pub fn source_code(seed: usize) -> String {
    let mut code = String::new();
    for function in 0.. {
        let [a, b, c] = [1, 3, 7].map(|stride| WORDS[(seed + function * stride + stride) % WORDS.len()]);
        code += &format!(
            r#"/// Reads the next {a} of a {b}, and moves the {c} past it.
pub fn read_{a}_{function}({b}: &mut Source, {c}: usize) -> Result<Option<Item>, Error> {{
    let Some(line) = {b}.lines().nth({c} + {seed}) else {{
        return Ok(None);
    }};
    match line.trim_end_matches('\n').split_once(": ") {{
        Some((name, value)) if !value.is_empty() => Ok(Some(Item::new(name, value.parse()?))),
        _ => Err(Error::Malformed(format!("the {a} at {{{c}}} has no value"))),
    }}
}}

"#
        );
        if code.len() >= RESULT_BYTES {
            break;
        }
    }
    code.truncate(RESULT_BYTES);
    code
}
