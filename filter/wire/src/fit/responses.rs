//! Responses to Responses.

use super::Fit;
use crate::request::Has;
use crate::signed::Token;
use crate::{Thinking, Unfit};

pub(super) fn fit(fit: &mut Fit<'_>) -> Result<(), Unfit> {
    let request = fit.request;
    if let Some(id) = fit.target.previous_response_id {
        fit.set("previous_response_id", id);
    }
    fit.clamp_output("max_output_tokens");
    fit.drop_rejected_sampling();
    if fit.model.thinking == Some(Thinking::None) {
        fit.remove("reasoning");
        for include in request.get("include").items().filter(|include| include.is("reasoning.encrypted_content")) {
            fit.splice.remove(include.raw());
        }
    } else {
        let reasoning = request.get("reasoning");
        fit.effort(reasoning, "effort", reasoning.get("effort"));
    }
    if request.has(Has::SIGNED) { signed_items(fit) } else { Ok(()) }
}

fn signed_items(fit: &mut Fit<'_>) -> Result<(), Unfit> {
    // An item that keeps its id is refused without the reasoning item that came before it.
    let mut orphaned = false;
    for (item, has) in fit.request.messages() {
        orphaned &= !has.contains(Has::USER);
        if has.contains(Has::SIGNED) {
            let [kind, encrypted] = item.fields(["type", "encrypted_content"]);
            if kind.is("reasoning") {
                orphaned = !fit.admit(encrypted);
                if orphaned {
                    fit.splice.remove(item.raw());
                } else if Token::parse(encrypted.text()).is_some_and(|token| token.tag == encrypted.text().escaped()) {
                    fit.splice.remove_field(item, "encrypted_content");
                }
            } else if Token::parse(encrypted.text()).is_some() && !fit.admit(encrypted) {
                // A compaction item stands for the conversation so far, so it cannot be left out.
                return Err(Unfit::feature("a history that another account compacted"));
            }
        } else if orphaned && has.contains(Has::ID) && !has.contains(Has::ITEM_REFERENCE) {
            let kind = item.get("type");
            if matches!(&*kind.word(), b"" | b"message" | b"function_call" | b"custom_tool_call") {
                fit.splice.remove_field(item, "id");
            }
        }
    }
    Ok(())
}
