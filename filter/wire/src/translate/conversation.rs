//! A request that belongs to no wire. Text, schemas and media are slices of the caller's bytes.

use super::tools::{Name, Tools};
use crate::Unfit;
use crate::json::{Json, Text};
use crate::model::ThinkingForm;
use crate::signed::Token;

#[derive(Default)]
pub(super) struct Conversation<'a> {
    /// Every message's parts, in order. Neighbours with one role are one turn.
    pub parts: Vec<Part<'a>>,
    pub tools: Tools<'a>,
    pub choice: Choice<'a>,
    pub parallel_calls: Option<bool>,
    pub format: Option<Format<'a>>,
    pub temperature: Json<'a>,
    pub top_p: Json<'a>,
    pub stops: Vec<Text<'a>>,
    pub cache_key: Json<'a>,
    /// The caller can take reasoning in the reply.
    pub shows_thinking: bool,
    /// A hosted tool that was on offer, and that the call may do without.
    pub optional_tool: Option<Json<'a>>,
    pub left_out: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    System,
    User,
    Assistant,
}

pub(super) struct Part<'a> {
    pub role: Role,
    pub body: Body<'a>,
    /// The caller's `cache_control`.
    pub cache: Json<'a>,
}

pub(super) enum Body<'a> {
    Content(Content<'a>),
    /// Reasoning that this router tagged. Untagged reasoning never leaves its wire.
    Thought {
        text: Text<'a>,
        token: Token<'a>,
    },
    Call {
        id: Text<'a>,
        name: Name<'a>,
        arguments: Arguments<'a>,
    },
    Result {
        id: Text<'a>,
        content: Vec<Content<'a>>,
        is_error: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Text(Text<'a>),
    Image {
        source: Source<'a>,
        detail: Json<'a>,
    },
    Document {
        source: Source<'a>,
        name: Json<'a>,
    },
    /// A search has made this tool available.
    ToolLoaded(Name<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Url(Text<'a>),
    Base64 { media_type: Text<'a>, data: Text<'a> },
}

#[derive(Clone, Copy)]
pub(super) enum Arguments<'a> {
    Object(Json<'a>),
    /// JSON inside a string.
    Encoded(Text<'a>),
    Freeform(Text<'a>),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Choice<'a> {
    #[default]
    Auto,
    None,
    Any,
    Tool(Name<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Format<'a> {
    AnyObject,
    Schema { name: Json<'a>, description: Json<'a>, schema: Json<'a>, strict: bool },
}

impl<'a> Conversation<'a> {
    pub fn push(&mut self, role: Role, body: Body<'a>, cache: Json<'a>) {
        self.parts.push(Part { role, body, cache });
    }

    pub fn push_content(&mut self, role: Role, content: Content<'a>, cache: Json<'a>) {
        self.push(role, Body::Content(content), cache);
    }

    /// Puts a marker that stood on a whole message on its last part.
    pub fn mark_last(&mut self, cache: Json<'a>) {
        if let Some(part) = self.parts.last_mut() {
            part.cache = cache.or(part.cache);
        }
    }

    pub fn leave_out(&mut self, name: &[u8]) {
        if self.left_out.len() < 8 {
            self.left_out.push(super::shown(name));
        }
    }

    pub fn settle_tools(&mut self) -> Result<(), Unfit> {
        if let Some(kind) = self.optional_tool.filter(|_| self.choice != Choice::None) {
            if self.tools.is_empty() {
                return super::refuse("the hosted tool", kind);
            }
            self.leave_out(&kind.word());
        }
        self.tools.settle();
        Ok(())
    }

    /// The opening system text, and then the turns. An assistant's turn alternates with one of all other roles.
    pub fn split(&self) -> (&[Part<'a>], impl Iterator<Item = &[Part<'a>]>) {
        let is_opening = |part: &&Part<'_>| part.role == Role::System && part.text().is_some();
        let (system, rest) =
            self.parts.split_at_checked(self.parts.iter().take_while(is_opening).count()).unwrap_or_default();
        (system, rest.chunk_by(|a, b| (a.role == Role::Assistant) == (b.role == Role::Assistant)))
    }

    pub fn media(&self) -> impl Iterator<Item = Content<'a>> {
        let held = self.parts.iter().flat_map(|part| match &part.body {
            Body::Content(content) => std::slice::from_ref(content),
            Body::Result { content, .. } => content,
            Body::Thought { .. } | Body::Call { .. } => &[],
        });
        held.copied().filter(Content::is_media)
    }

    /// Thinking as a Messages provider is asked for it, before the model has its say.
    pub fn thinking(&self, effort: Option<&str>) -> ThinkingForm {
        let forced = matches!(self.choice, Choice::Any | Choice::Tool(_));
        if forced || matches!(effort, None | Some("none" | "off")) { ThinkingForm::Off } else { ThinkingForm::Adaptive }
    }
}

impl<'a> Part<'a> {
    pub fn content(&self) -> Option<Content<'a>> {
        if let Body::Content(content) = self.body { Some(content) } else { None }
    }

    pub fn text(&self) -> Option<Text<'a>> {
        if let Body::Content(Content::Text(text)) = self.body { Some(text) } else { None }
    }
}

impl Content<'_> {
    pub fn is_media(&self) -> bool {
        matches!(self, Self::Image { .. } | Self::Document { .. })
    }
}

impl<'a> Source<'a> {
    pub fn from_url(url: Text<'a>) -> Self {
        let inline = url.escaped().strip_prefix(b"data:").and_then(|rest| {
            let (head, data) = rest.split_at_checked(memchr::memchr(b',', rest)? + 1)?;
            let media_type = head.strip_suffix(b";base64,")?.split(|&byte| byte == b';').next()?;
            // A cut just after a backslash would leave half an escape.
            (!media_type.ends_with(b"\\")).then_some((media_type, data))
        });
        inline.map_or(Self::Url(url), |(media_type, data)| Self::Base64 {
            media_type: Text::new(media_type),
            data: Text::new(data),
        })
    }

    pub fn url(self) -> [Text<'a>; 4] {
        match self {
            Self::Url(url) => [url, Text::default(), Text::default(), Text::default()],
            Self::Base64 { media_type, data } => [Text::new(b"data:"), media_type, Text::new(b";base64,"), data],
        }
    }
}
