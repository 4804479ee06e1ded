//! What the user asked, without the wrappers that agents put around it. Only calls that need it pay for it.

use memchr::memmem;

use super::{Has, Message, Request};
use crate::json::{Json, Text};

/// Tags in which agents add text of their own to a user message.
const WRAPPERS: [&str; 15] = [
    "system-reminder",
    "environment_context",
    "user_instructions",
    "turn_aborted",
    "task-notification",
    "subagent_notification",
    "local-command-caveat",
    "local-command-stdout",
    "command-name",
    "command-message",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "environment_details",
    "recommended_plugins",
];
/// How Codex opens the block that holds a project's instructions.
const PROJECT_INSTRUCTIONS: &[u8] = b"# AGENTS.md instructions";
/// The longest escape: a surrogate pair.
const LONGEST_ESCAPE: usize = 12;
/// A larger schema is never the one-field schema of a title.
const TITLE_FORMAT_BYTES: usize = 1024;

/// A text inside a request. Nothing is decoded until it is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passage<'a>(pub(crate) Text<'a>);

impl<'a> Passage<'a> {
    /// As it stands in the request body, with its JSON escapes.
    pub fn escaped(self) -> &'a [u8] {
        self.0.escaped()
    }

    /// The text or, past `budget` bytes of the request, its head and its tail. The cost depends on `budget` alone.
    pub fn excerpt(self, budget: usize) -> String {
        let raw = self.escaped();
        if raw.len() <= budget {
            return self.0.string();
        }
        let head = boundary(raw, budget - budget / 4);
        let tail = boundary(raw, raw.len() - budget / 4);
        let part = |bytes: Option<&[u8]>| Text::new(bytes.unwrap_or_default()).string();
        [part(raw.get(..head)), part(raw.get(tail..))].join("\n…\n")
    }
}

/// The nearest place at or before `at` that is inside no escape and no character.
fn boundary(raw: &[u8], at: usize) -> usize {
    let before = |at: usize| raw.get(at.saturating_sub(LONGEST_ESCAPE)..at).unwrap_or_default();
    let starts_character = |at: &usize| raw.get(*at).is_none_or(|byte| byte & 0xC0 != 0x80);
    let starts_escape = |at: &usize| {
        let low_surrogate = matches!(raw.get(*at..), Some([_, b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..]));
        raw.get(*at) == Some(&b'\\') && before(*at).last() != Some(&b'\\') && !low_surrogate
    };
    let mut nearby = (at.saturating_sub(2 * LONGEST_ESCAPE)..=at).rev();
    nearby.find(|at| starts_escape(at) || starts_character(at) && !before(*at).contains(&b'\\')).unwrap_or(at)
}

/// Where a conversation stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Turn<'a> {
    /// No model has spoken yet, here or in a stored conversation.
    pub first: bool,
    /// The messages with tool results since the latest ask. Above 0, the call is a step in a tool loop.
    pub steps: usize,
    /// Tool results stand anywhere in the conversation.
    pub has_results: bool,
    /// The result that this step answers.
    pub result: Option<Passage<'a>>,
    /// The agent marked that result as an error.
    pub result_failed: bool,
    /// The reply must be JSON.
    pub structured: bool,
    /// An agent wants a name for its session. This is no turn of the conversation, whatever session id it carries.
    pub title: bool,
    /// The caller will poll for the reply.
    pub background: bool,
}

impl Request {
    /// What the user wrote in each turn, oldest first. Tool results, system prompts and wrappers are never among them.
    pub fn asks(&self) -> impl DoubleEndedIterator<Item = Passage<'_>> {
        let plain = self.get("input").as_text().and_then(unwrapped);
        plain.into_iter().chain(self.outline.messages.iter().filter_map(|message| self.ask_in(message)))
    }

    pub fn turn(&self) -> Turn<'_> {
        let results = Has::RESULT | Has::OUTPUT;
        let since_ask = self.outline.messages.iter().rev().take_while(|message| self.ask_in(message).is_none());
        let mut steps = since_ask.filter(|message| message.has.intersects(results));
        let last = steps.next();
        let stored = self.summary.previous_response_id.is_some() || self.get("conversation").is_set();
        let format = self.get("response_format").or(self.get("output_format"));
        let format = format.or(self.get("output_config").get("format")).or(self.get("text").get("format"));
        Turn {
            first: !stored && !self.has(results | Has::ASSISTANT | Has::CALL),
            steps: usize::from(last.is_some()) + steps.count(),
            has_results: self.has(results),
            result: last.and_then(|message| Json::new(self.slice(&message.result)).as_text()).map(Passage),
            result_failed: last.is_some_and(|message| message.has.contains(Has::FAILED)),
            structured: format.is_object() && !format.get("type").is("text"),
            title: is_title_format(format) || self.is_title_prompt(),
            background: self.get("background").boolean() == Some(true),
        }
    }

    /// The scan notes each message's last text, so a message is read again only if a wrapper follows its ask.
    fn ask_in(&self, message: &Message) -> Option<Passage<'_>> {
        let last = Json::new(self.slice(&message.text)).as_text().filter(|_| message.has.contains(Has::USER))?;
        unwrapped(last).or_else(|| {
            let whole = (!message.has.contains(Has::RESULT)).then(|| Json::new(self.slice(&message.span)))?;
            whole.get("content").records(["text"]).filter_map(|(_, [text])| unwrapped(text.as_text()?)).last()
        })
    }

    /// opencode marks its title request in no other way.
    fn is_title_prompt(&self) -> bool {
        let opens = |ask: Passage<'_>| ask.escaped().starts_with(b"Generate a title for this conversation");
        !self.summary.tools && self.asks().next().is_some_and(opens)
    }
}

fn is_title_format(format: Json<'_>) -> bool {
    let properties = || format.get("json_schema").or(format).get("schema").get("properties").members();
    format.raw().len() <= TITLE_FORMAT_BYTES && properties().map(|it| it.key.escaped()).eq([b"title"])
}

/// `None` if nothing is left.
fn unwrapped(text: Text<'_>) -> Option<Passage<'_>> {
    let mut rest = trimmed(text.escaped());
    while let Some(inner) = after_wrapper(rest).or_else(|| before_wrapper(rest)) {
        rest = trimmed(inner);
    }
    // `opencode run` puts quotes around its argument.
    let rest = rest.strip_circumfix(b"\\\"", b"\\\"").unwrap_or(rest);
    (!rest.is_empty() && !rest.starts_with(PROJECT_INSTRUCTIONS)).then_some(Passage(Text::new(rest)))
}

fn after_wrapper(text: &[u8]) -> Option<&[u8]> {
    let named = text.strip_prefix(b"<")?;
    let tag = WRAPPERS.iter().find(|tag| named.strip_prefix(tag.as_bytes()).is_some_and(|it| it.starts_with(b">")))?;
    let close = ["</", tag, ">"].concat();
    text.get(memmem::find(text, close.as_bytes())? + close.len()..)
}

fn before_wrapper(text: &[u8]) -> Option<&[u8]> {
    let named = text.strip_suffix(b">")?;
    let tag = WRAPPERS.iter().find(|tag| named.strip_suffix(tag.as_bytes()).is_some_and(|it| it.ends_with(b"</")))?;
    text.get(..memmem::rfind(text, ["<", tag, ">"].concat().as_bytes())?)
}

fn trimmed(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [b' ', rest @ ..] | [b'\\', b'n' | b'r' | b't', rest @ ..] | [rest @ .., b' '] => rest,
            [rest @ .., b'\\', b'n' | b'r' | b't'] if rest.last() != Some(&b'\\') => rest,
            _ => return text,
        };
    }
}

#[cfg(test)]
mod tests;
