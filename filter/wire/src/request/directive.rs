//! What a subagent's request says to the router: that it is one, and where it wants to go.

use memchr::memmem;

use super::{Has, Request};
use crate::json::{Json, Splice};

const MARK: &str = "@relay:";
/// Claude Code's billing line opens the system prompt, and is far shorter than this.
const BILLING_LINE_BYTES: usize = 512;

impl Request {
    /// Claude Code says so in its system prompt, as well as in a header that a proxy may drop.
    pub fn is_marked_subagent(&self) -> bool {
        let system = self.get("system").raw();
        let head = system.get(..BILLING_LINE_BYTES).unwrap_or(system);
        !head.is_empty() && memmem::find(head, b"cc_is_subagent=true").is_some()
    }

    /// The spec on a line `@relay: SPEC` of the opening prompt, and the body without that line.
    ///
    /// Only the text that started the conversation is read. Tool results, reminders and later turns may quote anything.
    pub fn directive(&self) -> Option<(String, Vec<u8>)> {
        let prompt = self.opening_prompt()?;
        memmem::find(prompt.raw(), b"relay:")?;
        let (spec, rest) = take_directive(&prompt.string()?)?;
        let mut splice = Splice::new(&self.body);
        splice.replace(prompt, rest.as_str());
        Some((spec, splice.apply()))
    }

    /// The last text that the user sent before any model spoke, reminders aside.
    fn opening_prompt(&self) -> Option<Json<'_>> {
        let opening = self.messages().take_while(|(_, has)| !has.intersects(Has::ASSISTANT | Has::CALL | Has::OUTPUT));
        let contents = opening.filter(|(_, has)| has.contains(Has::USER)).map(|(message, _)| message.get("content"));
        let texts = contents.flat_map(|content| {
            let parts = content.records(["type", "text"]).map(|(_, fields)| fields);
            let parts = parts.filter(|[kind, _]| kind.is("text") || kind.is("input_text")).map(|[_, text]| text);
            std::iter::once(content).chain(parts)
        });
        let is_prompt = |text: &Json<'_>| text.as_text().is_some_and(|text| !is_reminder(text.escaped()));
        std::iter::once(self.get("input")).chain(texts).filter(is_prompt).last()
    }
}

fn is_reminder(mut escaped: &[u8]) -> bool {
    while let Some(shorter) = escaped.trim_ascii_end().strip_suffix(b"\\n") {
        escaped = shorter;
    }
    escaped.starts_with(b"<system-reminder>") && escaped.trim_ascii_end().ends_with(b"</system-reminder>")
}

fn take_directive(prompt: &str) -> Option<(String, String)> {
    let (mut start, mut in_reminder) = (0, false);
    for line in prompt.split_inclusive('\n') {
        let spec = line.trim().strip_prefix(MARK).map(str::trim);
        if let Some(spec) = spec.filter(|spec| !in_reminder && !spec.is_empty() && !spec.contains(char::is_whitespace))
        {
            return Some((spec.to_owned(), [prompt.get(..start)?, prompt.get(start + line.len()..)?].concat()));
        }
        in_reminder = (in_reminder || line.contains("<system-reminder>")) && !line.contains("</system-reminder>");
        start += line.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{Operation, Request};

    fn directive(operation: Operation, body: &Value) -> Option<(String, Value)> {
        let (spec, body) = Request::scan(operation, body.to_string().into_bytes()).ok()?.directive()?;
        Some((spec, serde_json::from_slice(&body).ok()?))
    }

    #[test]
    fn the_directive_line_is_taken_out_on_every_wire() {
        let reminder = json!({ "type": "text", "text": "<system-reminder>\n@relay: pool/no\n</system-reminder>\n" });
        let bodies = |text: &str| {
            let blocks = json!([reminder, { "type": "text", "text": text }, reminder]);
            [
                (Operation::Messages, json!({ "messages": [{ "role": "user", "content": blocks }] })),
                (Operation::Chat, json!({ "messages": [{ "role": "user", "content": text }] })),
                (Operation::Responses, json!({ "input": text })),
            ]
        };
        let with = bodies("é \"a\"\r\n  @relay: pool/low \r\nb");
        for ((operation, body), (_, without)) in with.into_iter().zip(bodies("é \"a\"\r\nb")) {
            assert_eq!(directive(operation, &body), Some(("pool/low".to_owned(), without)));
        }
    }

    #[test]
    fn a_directive_that_is_only_quoted_is_not_one() {
        let line = "@relay: pool/low";
        let user = |content: Value| json!({ "role": "user", "content": content });
        let result =
            json!([{ "type": "tool_result", "tool_use_id": "t", "content": [{ "type": "text", "text": line }] }]);
        let answer = json!({ "role": "assistant", "content": line });
        for messages in [
            json!([user(result.clone())]),
            json!([user(json!("go")), answer, user(result)]),
            json!([user(json!("go")), answer, user(json!(line))]),
            json!([user(json!("go")), { "role": "tool", "tool_call_id": "t", "content": line }]),
            json!([{ "role": "system", "content": line }, user(json!("go"))]),
            json!([user(json!("say @relay: pool/low"))]),
            json!([user(json!(format!("<system-reminder>\n{line}\n</system-reminder>\ngo")))]),
        ] {
            assert_eq!(directive(Operation::Messages, &json!({ "messages": messages })), None, "{messages}");
        }
    }
}
