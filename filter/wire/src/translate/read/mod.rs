//! One reader for each wire's requests.

mod chat;
mod messages;
mod responses;

pub(super) use chat::read as chat;
pub(super) use messages::read as messages;
pub(super) use responses::read as responses;

use super::conversation::{Arguments, Choice, Content, Conversation, Format, Role, Source};
use super::refuse;
use super::tools::Name;
use crate::json::{Json, Text};
use crate::{ApiError, Request, Unfit, fit};

/// What becomes of a wire's top-level fields.
struct Fields {
    /// Read, or bookkeeping that does not change the answer.
    known: &'static [&'static str],
    /// The answer depends on these, and no other wire has them.
    refused: &'static [&'static str],
}

const COMMON_FIELDS: [&str; 18] = [
    "model",
    "stream",
    "stream_options",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "temperature",
    "top_p",
    "metadata",
    "user",
    "store",
    "service_tier",
    "safety_identifier",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "tool_call_id",
    "granularity_tier",
];

/// Reads what the wires spell alike, and accounts for every field that no reader takes.
fn begin<'a>(request: &'a Request, fields: &Fields) -> Result<Conversation<'a>, Unfit> {
    let mut conversation = Conversation {
        parts: Vec::with_capacity(request.messages().count() + 8),
        temperature: request.get("temperature"),
        top_p: request.get("top_p"),
        parallel_calls: request.get("parallel_tool_calls").boolean(),
        cache_key: request.get("prompt_cache_key"),
        shows_thinking: true,
        ..Conversation::default()
    };
    for member in request.members() {
        let key = member.key.escaped();
        let among = |names: &[&str]| names.iter().any(|name| name.as_bytes() == key);
        let is_default = match member.value.raw() {
            b"{}" => key != b"web_search_options",
            raw => matches!(raw, b"null" | b"false" | b"0" | b"0.0" | b"[]") || key == b"n" && raw == b"1",
        };
        if is_default || among(fields.known) || among(&COMMON_FIELDS) || among(&fit::ROUTER_FIELDS) {
            continue;
        }
        if among(fields.refused) {
            return Err(Unfit::Untranslatable(format!("the field {}", super::shown(key))));
        }
        conversation.leave_out(key);
    }
    Ok(conversation)
}

fn invalid<T>(message: &str) -> Result<T, Unfit> {
    Err(Unfit::Invalid(ApiError::invalid(message)))
}

fn role(role: Json<'_>) -> Result<Role, Unfit> {
    match &*role.word() {
        b"user" => Ok(Role::User),
        b"assistant" => Ok(Role::Assistant),
        b"system" | b"developer" => Ok(Role::System),
        b"" => invalid("each message must be an object with a `role`"),
        _ => refuse("the role", role),
    }
}

fn text<'a>(value: Json<'a>, field: &str) -> Result<Text<'a>, Unfit> {
    value.as_text().map_or_else(|| invalid(&format!("`{field}` must be a string")), Ok)
}

fn arguments(value: Json<'_>) -> Arguments<'_> {
    if value.is_object() { Arguments::Object(value) } else { Arguments::Encoded(value.text()) }
}

/// Reads the content of a message or a tool's output on either OpenAI wire, and gives each part with its cache marker.
fn openai_content<'a>(content: Json<'a>, mut push: impl FnMut(Content<'a>, Json<'a>)) -> Result<(), Unfit> {
    if let Some(text) = content.as_text() {
        push(Content::Text(text), Json::default());
    } else if content.is_set() && !content.is_array() {
        return invalid("content must be a string or a list of parts");
    }
    let keys = ["type", "text", "refusal", "image_url", "detail", "file", "encrypted_content", "cache_control"];
    for (part, [kind, said, refusal, image, detail, file, encrypted, cache]) in content.records(keys) {
        let content = match &*kind.word() {
            b"text" | b"input_text" | b"output_text" | b"refusal" => Content::Text(text(said.or(refusal), "text")?),
            b"image_url" | b"input_image" => {
                let [url, inner_detail] = image.fields(["url", "detail"]);
                let url = url.or(image).as_text().ok_or_else(|| Unfit::feature("an uploaded file"))?;
                Content::Image { source: Source::from_url(url), detail: detail.or(inner_detail) }
            }
            b"file" | b"input_file" => openai_file(file.or(part))?,
            // One Codex agent's message to another is plain text, unless OpenAI's model wrote it.
            b"encrypted_content" if encrypted.text().escaped().starts_with(b"gAAAA") => {
                return Err(Unfit::feature("an encrypted message between agents"));
            }
            b"encrypted_content" => Content::Text(encrypted.text()),
            b"" => return invalid("each content part must be an object with a `type`"),
            _ => return refuse("content of type", kind),
        };
        push(content, cache);
    }
    Ok(())
}

fn openai_file(file: Json<'_>) -> Result<Content<'_>, Unfit> {
    let [data, url, name] = file.fields(["file_data", "file_url", "filename"]);
    let source = match (data.as_text().map(Source::from_url), url.as_text()) {
        (Some(Source::Url(data)), _) => Source::Base64 { media_type: Text::new(b"application/pdf"), data },
        (Some(source), _) => source,
        (None, Some(url)) => Source::Url(url),
        (None, None) => return Err(Unfit::feature("an uploaded file")),
    };
    Ok(Content::Document { source, name })
}

fn openai_choice(choice: Json<'_>) -> Result<Choice<'_>, Unfit> {
    let [kind, function, custom, namespace, name] = choice.fields(["type", "function", "custom", "namespace", "name"]);
    match &*kind.or(choice).word() {
        b"" | b"auto" => Ok(Choice::Auto),
        b"none" => Ok(Choice::None),
        b"required" | b"any" => Ok(Choice::Any),
        b"function" | b"custom" => Ok(Choice::Tool(Name::new(namespace, name.or(function.or(custom).get("name"))))),
        _ => refuse("a tool_choice of", kind.or(choice)),
    }
}

fn openai_format(format: Json<'_>) -> Result<Option<Format<'_>>, Unfit> {
    let [kind, nested] = format.fields(["type", "json_schema"]);
    let [name, description, schema, strict] = nested.or(format).fields(["name", "description", "schema", "strict"]);
    match &*kind.word() {
        b"" | b"text" => Ok(None),
        b"json_schema" if schema.is_set() => {
            Ok(Some(Format::Schema { name, description, schema, strict: strict.boolean() == Some(true) }))
        }
        b"json_object" | b"json_schema" => Ok(Some(Format::AnyObject)),
        _ => refuse("an output format of type", kind),
    }
}
