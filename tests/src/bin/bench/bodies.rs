//! Request bodies shaped like a coding agent's, with fields in the order that agents send them.

use serde_json::{Value, json};
use turnout_tests::Wire;

const TOOLS: usize = 20;
const RESULT_BYTES: usize = 3 * 1024;
const WORDS: [&str; 11] =
    ["entry", "buffer", "session", "offset", "reader", "segment", "index", "record", "cursor", "header", "payload"];

/// About 100 bytes.
pub fn chat(wire: Wire, streamed: bool) -> String {
    envelope(wire, streamed, &[user("Say hello to the benchmark, please.")], "")
}

/// An ask that is longer than the signals read.
pub fn long_ask(model: &str) -> String {
    let ask = format!("Why does this drop the last record of a segment? Fix it, and add a test.\n{}", source_code(0));
    json!({"model": model, "messages": [{"role": "user", "content": ask}]}).to_string()
}

/// A tool loop of at least that many bytes, in which each result is a piece of source code.
pub fn agent_turn(wire: Wire, bytes: usize) -> String {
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
    let mut size = envelope(wire, false, &items, &rest).len();
    while size < bytes {
        let round = tool_round(wire, items.len());
        size += round.len() + 1;
        items.push(round);
    }
    envelope(wire, false, &items, &rest)
}

fn envelope(wire: Wire, streamed: bool, items: &[String], rest: &str) -> String {
    let list = if wire == Wire::Responses { "input" } else { "messages" };
    let limit = if wire == Wire::Messages { r#","max_tokens":4096"# } else { "" };
    let stream = if streamed { r#","stream":true"# } else { "" };
    format!(r#"{{"model":"default","{list}":[{}]{rest}{limit}{stream}}}"#, items.join(","))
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

/// A call and its result.
fn tool_round(wire: Wire, round: usize) -> String {
    let (id, name) = (format!(r#""call_{round:06}""#), format!(r#""read_{}""#, round % TOOLS));
    let input = json!({"path": format!("src/{}.rs", WORDS[round % WORDS.len()]), "offset": round});
    let (arguments, result) = (Value::from(input.to_string()), Value::from(source_code(round)));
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
fn source_code(seed: usize) -> String {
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
