use turnout_routing::AuthStyle;
use turnout_wire::{Dialect, Wire};

/// What an `impl` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preset {
    pub name: &'static str,
    pub wire: Wire,
    pub dialect: Dialect,
    pub base_url: Option<&'static str>,
    /// `None` follows the provider's wire.
    pub auth: Option<AuthStyle>,
    /// The vendor's conventional variable. It is used only with the vendor's own address.
    pub key_env: Option<&'static str>,
    /// Sent unless the provider's `headers` give another value.
    pub headers: &'static [(&'static str, &'static str)],
}

impl Preset {
    /// Also what any other `impl` means.
    pub const COMPATIBLE: Self = Self {
        name: "openai-compatible",
        wire: Wire::Chat,
        dialect: Dialect::Compatible,
        base_url: None,
        auth: None,
        key_env: None,
        headers: &[],
    };

    const ANTHROPIC: Self = Self {
        wire: Wire::Messages,
        auth: None,
        ..Self::vendor("anthropic", Dialect::Anthropic, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")
    };

    /// A Claude subscription. Its credentials are the caller's.
    pub const CLAUDE_CODE: Self = Self { name: "claude-code", key_env: None, ..Self::ANTHROPIC };

    pub const ALL: [Self; 12] = [
        Self::vendor("openai", Dialect::OpenAi, "https://api.openai.com/v1", "OPENAI_API_KEY"),
        Self::ANTHROPIC,
        Self::CLAUDE_CODE,
        Self::vendor("groq", Dialect::Groq, "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
        Self {
            headers: &[("editor-version", concat!("turnout/", env!("CARGO_PKG_VERSION")))],
            ..Self::vendor("copilot", Dialect::Copilot, "https://api.githubcopilot.com", "COPILOT_GITHUB_TOKEN")
        },
        Self::vendor("openrouter", Dialect::OpenRouter, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        Self::vendor(
            "gemini",
            Dialect::Gemini,
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GEMINI_API_KEY",
        ),
        Self::vendor("deepseek", Dialect::DeepSeek, "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
        Self::vendor("mistral", Dialect::Mistral, "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
        Self { name: "azure", dialect: Dialect::Azure, auth: Some(AuthStyle::ApiKey), ..Self::COMPATIBLE },
        Self {
            name: "ollama",
            dialect: Dialect::Ollama,
            base_url: Some("http://127.0.0.1:11434/v1"),
            ..Self::COMPATIBLE
        },
        Self::COMPATIBLE,
    ];

    const fn vendor(name: &'static str, dialect: Dialect, base_url: &'static str, key_env: &'static str) -> Self {
        let auth = Some(AuthStyle::Bearer);
        Self { name, wire: Wire::Chat, dialect, base_url: Some(base_url), auth, key_env: Some(key_env), headers: &[] }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
    }

    pub(crate) fn auth_on(&self, wire: Wire) -> AuthStyle {
        self.auth.unwrap_or(if wire == Wire::Messages { AuthStyle::XApiKey } else { AuthStyle::Bearer })
    }
}
