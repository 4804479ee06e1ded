//! The one pass over a request. It checks the grammar, and notes the places that an attempt may need to edit.

use std::{borrow::Cow, mem, ops::Range};

use crate::ids::SHORT_ID;
use crate::json::{Cursor, Fault, MAX_DEPTH, MAX_ITEMS};
use crate::{ApiError, Operation, Wire};

const MAX_FIELDS: usize = 1024;

bitflags::bitflags! {
    /// What the scan saw in a message, its parts included.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Has: u32 {
        const USER = 1;
        const ASSISTANT = 1 << 1;
        const SYSTEM = 1 << 2;
        const DEVELOPER = 1 << 3;
        /// A thinking block, a reasoning item, or a field that holds a signature.
        const SIGNED = 1 << 4;
        const REASONING_TEXT = 1 << 5;
        const CALL = 1 << 6;
        const RESULT = 1 << 7;
        /// A call id so long that it may carry a signature, or be refused.
        const LONG_ID = 1 << 8;
        const ID = 1 << 9;
        const TOOLS = 1 << 10;
        const IMAGE = 1 << 11;
        const ITEM_REFERENCE = 1 << 12;
        const OUTPUT_CONFIG = 1 << 13;
        /// A tool's output, as a Responses item.
        const OUTPUT = 1 << 16;
        /// A result that is marked as an error.
        const FAILED = 1 << 17;
    }
}

pub(super) struct Field {
    /// Without its quotes.
    pub key: Range<usize>,
    pub unescaped_key: Option<Vec<u8>>,
    pub value: Range<usize>,
}

pub(crate) struct Message {
    pub span: Range<usize>,
    pub has: Has,
    /// Its last string of text outside a tool result, and its last inside one. Both include their quotes.
    pub text: Range<usize>,
    pub result: Range<usize>,
}

#[derive(Default)]
pub(super) struct Outline {
    pub root: Range<usize>,
    pub fields: Vec<Field>,
    pub messages: Vec<Message>,
    pub has: Has,
    /// Bytes of media and signatures, which are not text.
    pub opaque_bytes: usize,
    pub attachments: u64,
    /// Those of the message that is being read.
    text: Range<usize>,
    result: Range<usize>,
}

pub(super) fn outline(operation: Operation, body: &[u8]) -> Result<Outline, ApiError> {
    let invalid = |message: String| ApiError::new(400, "invalid_json", message);
    let mut cursor = Cursor::new(body);
    if cursor.peek() != b'{' {
        let what = if cursor.finish().is_ok() { "is empty" } else { "is not a JSON object" };
        return Err(invalid(format!("the request body {what}")));
    }
    let mut outline = Outline { fields: Vec::with_capacity(16), ..Outline::default() };
    let conversation: &[u8] = if operation.wire() == Wire::Responses { b"input" } else { b"messages" };
    match outline.read_root(&mut cursor, conversation) {
        Ok(()) if outline.fields.len() > MAX_FIELDS => {
            Err(ApiError::invalid(format!("the request has more than the limit of {MAX_FIELDS} top-level fields")))
        }
        // Embeddings may come as lists of tokens, and are never translated.
        Ok(()) if cursor.items > MAX_ITEMS && operation != Operation::Embeddings => {
            Err(ApiError::invalid(format!("the request has more than the limit of {MAX_ITEMS} items in its lists")))
        }
        Ok(()) => Ok(outline),
        Err(Fault::Syntax { at }) => Err(invalid(format!("the request body is not valid JSON, at byte {at}"))),
        Err(Fault::TooDeep) => Err(invalid(format!("the request is nested past the JSON depth limit of {MAX_DEPTH}"))),
    }
}

impl Outline {
    fn read_root(&mut self, cursor: &mut Cursor<'_>, conversation: &[u8]) -> Result<(), Fault> {
        let root = cursor.start();
        let mut more = cursor.enter(b'{', b'}')?;
        while more {
            if self.fields.len() > MAX_FIELDS {
                return Ok(());
            }
            let key_start = cursor.start() + 1;
            let key = cursor.key()?;
            let (name, start) = (key.word(), cursor.start());
            if *name == *conversation && cursor.peek() == b'[' {
                cursor.array(|cursor| self.read_message(cursor))?;
            } else {
                cursor.skip()?;
            }
            self.fields.push(Field {
                key: key_start..key_start + key.escaped().len(),
                unescaped_key: if let Cow::Owned(name) = name { Some(name) } else { None },
                value: start..cursor.position(),
            });
            more = cursor.more(b'}')?;
        }
        self.root = root..cursor.position();
        cursor.finish()
    }

    fn read_message(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Fault> {
        let start = cursor.start();
        let has = self.read_part(cursor)?;
        let (text, result) = (mem::take(&mut self.text), mem::take(&mut self.result));
        if !has.is_empty() && cursor.items <= MAX_ITEMS {
            self.has |= has;
            self.messages.push(Message { span: start..cursor.position(), has, text, result });
        }
        Ok(())
    }

    /// Messages, items, content parts and tool calls share their few keys of interest across the wires.
    fn read_part(&mut self, cursor: &mut Cursor<'_>) -> Result<Has, Fault> {
        if cursor.peek() != b'{' {
            return cursor.skip().map(|()| Has::empty());
        }
        let (start, opaque_before) = (cursor.position(), self.opaque_bytes);
        let (mut has, mut is_media) = (Has::empty(), false);
        let (text_before, mut is_result) = (self.text.clone(), false);
        cursor.object(|cursor, key| {
            if cursor.peek() == b'[' && matches!(key, b"content" | b"output" | b"tool_calls") {
                has |= if key == b"tool_calls" { Has::CALL } else { Has::empty() };
                return cursor.array(|cursor| self.read_part(cursor).map(|inner| has |= inner));
            }
            let value = cursor.value()?;
            let long_id = || if value.raw().len() > SHORT_ID + 2 { Has::LONG_ID } else { Has::empty() };
            has |= match key {
                b"role" => role(&value.word()),
                b"type" => {
                    let word = value.word();
                    let kind = part_kind(&word);
                    is_media = kind == Has::IMAGE || is_file(&word);
                    is_result |= kind == Has::OUTPUT;
                    kind
                }
                b"signature" | b"encrypted_content" | b"extra_content" | b"reasoning_details" => {
                    self.opaque_bytes += value.raw().len();
                    Has::SIGNED
                }
                b"id" => Has::ID | long_id(),
                b"tool_call_id" | b"tool_use_id" => {
                    is_result = true;
                    Has::RESULT | long_id()
                }
                b"content" | b"text" | b"output" => {
                    self.text = cursor.position() - value.raw().len()..cursor.position();
                    Has::empty()
                }
                b"is_error" if value.boolean() == Some(true) => Has::FAILED,
                b"reasoning_content" => Has::REASONING_TEXT,
                b"output_config" => Has::OUTPUT_CONFIG,
                b"tools" if value.has_items() => Has::TOOLS,
                _ => Has::empty(),
            };
            Ok(())
        })?;
        if is_result {
            self.result = mem::replace(&mut self.text, text_before);
        }
        if is_media {
            self.attachments += 1;
            self.opaque_bytes = opaque_before + (cursor.position() - start);
        }
        Ok(has)
    }
}

fn role(role: &[u8]) -> Has {
    match role {
        b"user" => Has::USER,
        b"assistant" => Has::ASSISTANT,
        b"system" => Has::SYSTEM,
        b"developer" => Has::DEVELOPER,
        _ => Has::empty(),
    }
}

fn part_kind(kind: &[u8]) -> Has {
    match kind {
        b"image" | b"image_url" | b"input_image" | b"computer_screenshot" => Has::IMAGE,
        b"thinking" | b"redacted_thinking" | b"reasoning" => Has::SIGNED,
        b"item_reference" => Has::ITEM_REFERENCE,
        b"function_call_output" | b"custom_tool_call_output" | b"local_shell_call_output" => Has::OUTPUT,
        _ => Has::empty(),
    }
}

fn is_file(kind: &[u8]) -> bool {
    matches!(kind, b"document" | b"file" | b"input_file" | b"input_audio")
}
