//! What a caller asks for, and what a provider and its models accept.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    #[default]
    Chat,
    Responses,
    Messages,
}

impl Wire {
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }
}

/// The endpoint that a caller used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    #[default]
    Chat,
    Responses,
    Messages,
    /// `/api/complete`: a Chat request, with a reply and errors in a flatter shape.
    Complete,
    CountTokens,
    Embeddings,
    /// Retrieving, cancelling or deleting a stored response.
    StoredResponse,
}

impl Operation {
    pub fn wire(self) -> Wire {
        match self {
            Self::Chat | Self::Complete | Self::Embeddings => Wire::Chat,
            Self::Responses | Self::StoredResponse => Wire::Responses,
            Self::Messages | Self::CountTokens => Wire::Messages,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Chat | Self::Responses | Self::Messages => self.wire().name(),
            Self::Complete => "complete",
            Self::CountTokens => "count_tokens",
            Self::Embeddings => "embeddings",
            Self::StoredResponse => "stored_response",
        }
    }
}

/// Whose implementation of a wire a provider runs. Implementations differ in the fields that they accept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    #[default]
    Compatible,
    OpenAi,
    Azure,
    Anthropic,
    Groq,
    Copilot,
    OpenRouter,
    Gemini,
    DeepSeek,
    Mistral,
    Ollama,
}

/// What an operator has said about a model. Whatever is unset is inferred from the model's name, or left alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelTraits {
    pub max_output: Option<u32>,
    pub thinking: Option<Thinking>,
    /// Top-level request fields that the model rejects.
    pub drop_params: Vec<String>,
}

/// How a model is told to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    /// It does not, and rejects being asked.
    None,
    /// With a token budget.
    Budget,
    /// With a named effort.
    Effort,
}
