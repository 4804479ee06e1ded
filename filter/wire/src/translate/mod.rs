//! Carries a request to another wire, through one neutral model: a reader and a writer for each wire.

mod conversation;
mod read;
mod tools;
mod write;

pub(crate) use tools::{Alias, ToolKind};

use crate::json::{Json, Text};
use crate::model::Model;
use crate::{Outbound, ReplyPlan, Request, Target, Unfit, Wire};

/// Gives the body, and the names of the optional things that the target's wire has no place for.
pub(crate) fn request(
    request: &Request,
    target: &Target<'_>,
    model: &Model,
    reply: &mut ReplyPlan,
) -> Result<(Outbound, Vec<String>), Unfit> {
    if let Some(feature) = &request.summary().untranslatable {
        return Err(Unfit::feature(feature));
    }
    let mut conversation = match request.operation.wire() {
        Wire::Chat => read::chat(request),
        Wire::Responses => read::responses(request),
        Wire::Messages => read::messages(request),
    }?;
    conversation.settle_tools()?;

    let mut body = write::Body::new(request, target, model);
    match target.wire {
        Wire::Chat => write::chat(&conversation, &mut body),
        Wire::Responses => write::responses(&conversation, &mut body),
        Wire::Messages => write::messages(&conversation, &mut body),
    }?;
    let (bytes, mut left_out) = body.finish();
    left_out.append(&mut conversation.left_out);

    reply.aliases = conversation.tools.aliases();
    reply.shows_thinking = conversation.shows_thinking;
    reply.hides_usage_chunk = request.get("stream_options").get("include_usage").boolean() != Some(true);
    Ok((bytes.into(), left_out))
}

/// A call's arguments as the object that Messages needs. Text that is no JSON object is kept inside one.
pub(crate) fn arguments_object(arguments: Text<'_>) -> Vec<u8> {
    let decoded = arguments.decode();
    match Json::embedded(&decoded) {
        Some(json) if json.raw().len() == decoded.len() => decoded,
        Some(json) => json.raw().to_vec(),
        _ if arguments.is_blank() => b"{}".to_vec(),
        _ => crate::json::to_vec(crate::json::obj! { "invalid_arguments": arguments }),
    }
}

/// A word of the caller's that names a type or a field, made safe to show in a reason.
fn shown(word: &[u8]) -> String {
    let safe = word.iter().take(48).map(|&byte| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' });
    safe.collect()
}

/// Refuses a thing of a `kind` that only the caller's wire has.
fn refuse<T>(what: &str, kind: Json<'_>) -> Result<T, Unfit> {
    Err(Unfit::Untranslatable(format!("{what} {}", shown(&kind.word()))))
}
