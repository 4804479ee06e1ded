//! A reply that belongs to no wire: parts in order, each growing until it ends.

use std::{borrow::Cow, collections::BTreeMap};

use super::event::Event;
use super::{MAX_REPEATED, ReplyPlan};
use crate::json::{Json, Text};
use crate::signed::{self, Kind};
use crate::translate::ToolKind;
use crate::{Wire, ids};

/// Shorter ids, such as `call_0`, repeat from turn to turn.
const SHORTEST_UNIQUE_ID: usize = 9;

#[derive(Default)]
pub(super) struct Answer {
    /// Tells this reply's ids from those of every other.
    pub serial: u64,
    pub model: Vec<u8>,
    pub created: u64,
    pub parts: Vec<Part>,
    pub bytes: usize,
    /// Signed reasoning that the caller gets only if a tool call follows.
    waiting: Vec<Vec<u8>>,
    /// The position in `parts` of the call in each of the provider's slots.
    calls: BTreeMap<u64, usize>,
}

pub(super) struct Part {
    pub kind: PartKind,
    /// Escaped: the text, the reasoning or the arguments.
    pub text: Vec<u8>,
    /// The text is white space so far. Kept up as it grows, since a model may go on that way for long.
    blank: bool,
    pub ended: bool,
}

pub(super) enum PartKind {
    Text,
    Thought { token: Vec<u8> },
    Call(Call),
}

pub(super) struct Call {
    pub id: Vec<u8>,
    pub namespace: Vec<u8>,
    pub name: Vec<u8>,
    pub kind: ToolKind,
}

impl Answer {
    pub fn push(&mut self, plan: &ReplyPlan, event: &Event<'_>) {
        let issuer = plan.issuer.as_deref().unwrap_or_default();
        match *event {
            Event::Start { id, model, created } if self.model.is_empty() => {
                let model = if model.escaped().len() > MAX_REPEATED { Text::default() } else { model };
                self.serial = ids::hash(&[id.escaped(), &plan.input_estimate.to_le_bytes()].concat());
                crate::json::escape(if model.is_empty() { plan.model.as_bytes() } else { b"" }, &mut self.model);
                self.model.extend_from_slice(model.escaped());
                self.created = created.unwrap_or(plan.now);
            }
            Event::Text(text) => {
                if !self.open_part().is_some_and(|part| matches!(part.kind, PartKind::Text)) {
                    self.begin(PartKind::Text);
                }
                self.append(self.parts.len() - 1, text);
            }
            Event::Thought(text) if plan.shows_thinking && !text.is_empty() => {
                if !self.open_part().is_some_and(|part| matches!(part.kind, PartKind::Thought { .. })) {
                    self.begin(PartKind::Thought { token: signed::tag(Kind::Unsigned, issuer) });
                }
                self.append(self.parts.len() - 1, text);
            }
            Event::Signed(native) => self.sign(plan, signed::carry(plan.wire, issuer, native)),
            Event::Call { slot, id, name } => self.call(plan, slot, id, name),
            Event::Arguments { slot, fragment } => {
                if let Some(position) = self.position_of(slot) {
                    self.append(position, fragment);
                }
            }
            Event::PartEnd { slot } => {
                let position = self.position_of(slot);
                let part = if let Some(position) = position { self.parts.get_mut(position) } else { self.open_part() };
                part.filter(|part| position.is_some() || part.call().is_none())
                    .into_iter()
                    .for_each(|part| part.ended = true);
            }
            _ => {}
        }
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// White space beside other parts says nothing, and Messages refuses it when it comes back.
    pub fn is_worth_sending(&self, part: &Part) -> bool {
        !part.is_blank_text() || self.parts.len() == 1
    }

    fn open_part(&mut self) -> Option<&mut Part> {
        self.parts.last_mut().filter(|part| !part.ended)
    }

    fn position_of(&self, slot: u64) -> Option<usize> {
        self.calls.get(&slot).copied()
    }

    /// The part before ends here, unless it is a call whose arguments may still be interleaved with what follows.
    fn begin(&mut self, kind: PartKind) {
        if let Some(last) = self.open_part() {
            last.ended = last.call().is_none() || Json::parse(&Text::new(&last.text).decode()).is_ok();
        }
        self.bytes += size_of::<Part>();
        self.parts.push(Part { kind, text: Vec::new(), blank: true, ended: false });
    }

    fn append(&mut self, position: usize, text: Text<'_>) {
        if let Some(part) = self.parts.get_mut(position).filter(|part| !part.ended) {
            part.text.extend_from_slice(text.escaped());
            part.blank &= text.is_blank();
            self.bytes += text.escaped().len();
        }
    }

    fn sign(&mut self, plan: &ReplyPlan, signed: Vec<u8>) {
        self.bytes += signed.len();
        if !plan.shows_thinking || plan.operation.wire() == Wire::Chat {
            return self.waiting.push(signed);
        }
        match self.open_part() {
            Some(Part { kind: PartKind::Thought { token }, .. }) => *token = signed,
            _ => self.begin(PartKind::Thought { token: signed }),
        }
        self.open_part().into_iter().for_each(|part| part.ended = true);
    }

    fn call(&mut self, plan: &ReplyPlan, slot: u64, id: Text<'_>, sent: Text<'_>) {
        if self.position_of(slot).is_none() {
            let mut id = match ids::plain(id.escaped(), 64) {
                Cow::Borrowed(id) if id.len() >= SHORTEST_UNIQUE_ID => id.to_vec(),
                _ => format!("call_{:016x}{slot}", self.serial).into_bytes(),
            };
            for token in std::mem::take(&mut self.waiting) {
                if plan.operation.wire() == Wire::Chat {
                    id.extend(token)
                } else {
                    self.begin(PartKind::Thought { token })
                }
            }
            self.bytes += id.len() + sent.escaped().len();
            self.calls.insert(slot, self.parts.len());
            self.begin(PartKind::Call(Call { id, namespace: Vec::new(), name: Vec::new(), kind: ToolKind::Function }));
        }
        let part = self.position_of(slot).and_then(|position| self.parts.get_mut(position));
        let Some(Part { kind: PartKind::Call(call), .. }) = part else { return };
        if call.name.is_empty() {
            call.name = sent.escaped().to_vec();
            if let Some(alias) = plan.aliases.iter().find(|alias| alias.sent == call.name) {
                (call.namespace, call.name, call.kind) = (alias.namespace.clone(), alias.name.clone(), alias.kind);
            }
        }
    }
}

impl Part {
    pub fn call(&self) -> Option<&Call> {
        if let PartKind::Call(call) = &self.kind { Some(call) } else { None }
    }

    pub fn is_blank_text(&self) -> bool {
        matches!(self.kind, PartKind::Text) && self.blank
    }

    /// Whether the text can go out as it comes. What must be converted first goes out whole, at the end.
    pub fn flows(&self) -> bool {
        self.call().is_none_or(|call| call.kind == ToolKind::Function && !self.blank)
    }

    /// The text in its final form, escaped.
    pub fn whole(&self) -> Cow<'_, [u8]> {
        let text = Text::new(&self.text);
        match self.call().map(|call| call.kind) {
            Some(ToolKind::Freeform) => {
                let arguments = text.decode();
                let input = Json::embedded(&arguments).unwrap_or_default().get("input").as_text();
                input.map_or(Cow::Borrowed(&self.text), |input| Cow::Owned(input.escaped().to_vec()))
            }
            Some(_) if self.blank => Cow::Borrowed(b"{}"),
            _ => Cow::Borrowed(&self.text),
        }
    }
}
