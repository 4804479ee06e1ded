//! One writer for each wire's requests. What a writer makes of a turn never depends on later turns,
//! cache markers apart, so a provider's prefix cache keeps working.

mod chat;
mod messages;
mod responses;

pub(super) use chat::write as chat;
pub(super) use messages::write as messages;
pub(super) use responses::write as responses;

use super::conversation::{Arguments, Content, Conversation, Format, Part, Role};
use super::tools::Tools;
use crate::json::{Emit, Json, Text, escape, field, obj, to_vec, with};
use crate::model::Model;
use crate::{Request, Summary, Target, ids};

/// The request being written, and whom it is for.
pub(super) struct Body<'a> {
    target: &'a Target<'a>,
    model: &'a Model,
    summary: &'a Summary,
    out: Vec<u8>,
    left_out: Vec<String>,
}

impl<'a> Body<'a> {
    pub fn new(request: &'a Request, target: &'a Target<'a>, model: &'a Model) -> Self {
        let mut out = Vec::with_capacity(request.body.len() + request.body.len() / 16 + 512);
        out.push(b'{');
        field(&mut out, "model", target.model);
        Self { target, model, summary: request.summary(), out, left_out: Vec::new() }
    }

    pub fn finish(mut self) -> (Vec<u8>, Vec<String>) {
        self.out.push(b'}');
        (self.out, self.left_out)
    }

    /// Writes a top-level field, unless the model rejects it.
    fn put(&mut self, key: &str, value: impl Emit) {
        if !value.is_absent() && !self.target.drops(key) && !self.model.rejected_fields().contains(&key) {
            field(&mut self.out, key, value);
        }
    }

    fn effort(&self) -> Option<&'a str> {
        self.model.foreign_effort(self.summary.effort.as_deref()?)
    }

    fn put_if_accepted(&mut self, accepted: bool, key: &str, value: Json<'_>) {
        if value.is_set() && accepted {
            self.put(key, value);
        } else if value.is_set() {
            self.left_out.push(key.to_owned());
        }
    }

    /// The fields that both OpenAI wires spell alike.
    fn put_openai_settings(&mut self, conversation: &Conversation<'_>) {
        let samples = !self.model.rejects_sampling(self.effort());
        self.put_if_accepted(samples, "temperature", conversation.temperature);
        self.put_if_accepted(samples, "top_p", conversation.top_p);
        let serial = conversation.parallel_calls == Some(false) && !conversation.tools.is_empty();
        self.put("parallel_tool_calls", serial.then_some(false));
        self.put("prompt_cache_key", conversation.cache_key.as_text().filter(|_| self.model.is_openai()));
        self.put("stream", self.summary.stream.then_some(true));
    }
}

/// A piece of content, and whether it is system text that has to pass as the user's.
#[derive(Clone, Copy)]
struct Said<'a> {
    content: Content<'a>,
    demoted: bool,
}

impl<'a> Said<'a> {
    fn plain(content: &Content<'a>) -> Self {
        Self { content: *content, demoted: false }
    }

    /// A part's content, where the message that holds it has `role`.
    fn of(part: &Part<'a>, role: Role) -> Option<Self> {
        Some(Self { content: part.content()?, demoted: part.role == Role::System && role != Role::System })
    }

    fn is_text(&self) -> bool {
        match self.content {
            Content::Text(text) => !text.is_empty(),
            content => !content.is_media(),
        }
    }
}

/// The text among `pieces` as one string, with a blank line between them.
fn joined<'a>(tools: &Tools<'a>, lead: &str, pieces: impl IntoIterator<Item = Said<'a>>) -> impl Emit {
    with(move |out| {
        out.push(b'"');
        out.extend_from_slice(lead.as_bytes());
        for (index, piece) in pieces.into_iter().filter(Said::is_text).enumerate() {
            if index > 0 {
                out.extend_from_slice(br"\n\n");
            }
            match piece.content {
                Content::Text(text) if piece.demoted => {
                    for bytes in [br"<system-reminder>\n", text.escaped(), br"\n</system-reminder>"] {
                        out.extend_from_slice(bytes);
                    }
                }
                Content::Text(text) => out.extend_from_slice(text.escaped()),
                Content::ToolLoaded(name) => {
                    out.extend_from_slice(b"This tool can now be called: ");
                    escape(&to_vec(tools.sent(name)), out);
                }
                Content::Image { .. } | Content::Document { .. } => {}
            }
        }
        out.push(b'"');
    })
}

/// What goes before the text of a failed tool's result, on wires with no flag for it.
fn error_lead(is_error: bool) -> &'static str {
    if is_error { "Error: " } else { "" }
}

/// A call's arguments as JSON inside a string.
fn encoded(arguments: Arguments<'_>) -> impl Emit {
    with(move |out| {
        let mut quoted = |json: &[u8]| {
            out.push(b'"');
            escape(json, out);
            out.push(b'"');
        };
        match arguments {
            Arguments::Object(json) => quoted(json.raw()),
            Arguments::Freeform(input) => quoted(&to_vec(obj! { "input": input })),
            Arguments::Encoded(text) if text.is_blank() => quoted(b"{}"),
            Arguments::Encoded(text) => text.emit(out),
        }
    })
}

fn call_id<'a>(id: Text<'a>, target: &Target<'_>) -> impl Emit + use<'a> {
    let id = ids::call_id(id, target);
    with(move |out| Text::new(&id).emit(out))
}

/// The fields of a `json_schema` format, which Chat nests and Responses does not.
fn schema_fields(out: &mut Vec<u8>, format: Format<'_>) {
    if let Format::Schema { name, description, schema, strict } = format {
        field(out, "name", name.as_text().unwrap_or(Text::new(b"output")));
        field(out, "description", description.as_text());
        field(out, "schema", schema);
        field(out, "strict", strict);
    }
}

fn file_name(name: Json<'_>) -> Text<'_> {
    name.as_text().unwrap_or(Text::new(b"document.pdf"))
}

/// The levels of image detail that both OpenAI wires have.
fn detail(detail: Json<'_>) -> Option<&'static str> {
    [("low", "low"), ("high", "high"), ("original", "high")]
        .into_iter()
        .find(|(word, _)| detail.is(word))
        .map(|pair| pair.1)
}
