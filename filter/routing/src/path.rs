//! What a method and path ask for.
//!
//! An agent that cannot set headers says who it is in its base URL:
//! `/v1/<agent>[/p/<project>][/b/<band>][/t/<task>]`, with or without another `/v1` before the endpoint.

use turnout_wire::Operation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource<'a> {
    Call(Operation),
    /// `action` is empty, `/cancel` or `/input_items`.
    StoredResponse {
        id: &'a str,
        action: &'static str,
    },
    Models,
    Health,
    Resolve,
    ControlPlane,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathClaims<'a> {
    pub agent: Option<&'a str>,
    pub project: Option<&'a str>,
    pub band: Option<&'a str>,
    pub task: Option<&'a str>,
}

impl<'a> Resource<'a> {
    /// `path` has no query.
    pub fn parse(path: &'a str) -> Option<(Self, PathClaims<'a>)> {
        let mut claims = PathClaims::default();
        let resource = match path.trim_suffix('/') {
            "/healthz" => Self::Health,
            "/api/complete" => Self::Call(Operation::Complete),
            "/api/llm/routing/resolve" => Self::Resolve,
            "/api/me/feedback" | "/api/routing/export/dataset" => Self::ControlPlane,
            "/candidates" | "/dispatch" | "/offload" => Self::ControlPlane,
            path if path == "/metrics" || path.starts_with("/api/llm/") => Self::ControlPlane,
            path => {
                let rest = path.strip_prefix("/v1/")?;
                Self::endpoint(rest).or_else(|| Self::endpoint(claims.take(rest)?))?
            }
        };
        Some((resource, claims))
    }

    fn endpoint(path: &'a str) -> Option<Self> {
        Some(match path {
            "chat/completions" => Self::Call(Operation::Chat),
            "responses" => Self::Call(Operation::Responses),
            "messages" => Self::Call(Operation::Messages),
            "messages/count_tokens" => Self::Call(Operation::CountTokens),
            "embeddings" => Self::Call(Operation::Embeddings),
            "models" => Self::Models,
            _ => {
                let rest = path.strip_prefix("responses/")?;
                let (id, action) =
                    ["/cancel", "/input_items", ""].into_iter().find_map(|it| Some((rest.strip_suffix(it)?, it)))?;
                (!id.contains('/')).then_some(Self::StoredResponse { id, action })?
            }
        })
    }

    /// The methods that it takes. The control plane judges its own.
    pub fn methods(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Call(_) | Self::StoredResponse { action: "/cancel", .. } => Some(&["POST"]),
            Self::StoredResponse { action: "", .. } => Some(&["GET", "DELETE"]),
            Self::StoredResponse { .. } | Self::Models | Self::Health => Some(&["GET", "HEAD"]),
            Self::Resolve => Some(&["GET", "HEAD", "POST"]),
            Self::ControlPlane => None,
        }
    }
}

impl<'a> PathClaims<'a> {
    /// Reads the agent's segments off the front of `path`, and gives the rest.
    fn take(&mut self, path: &'a str) -> Option<&'a str> {
        let (agent, mut rest) = path.split_once('/')?;
        // A base URL that ends in /v1, given to a client that adds its own.
        self.agent = Some(agent).filter(|agent| *agent != "v1");
        for (marker, claim) in [("p/", &mut self.project), ("b/", &mut self.band), ("t/", &mut self.task)] {
            if let Some((value, after)) = rest.strip_prefix(marker).and_then(|rest| rest.split_once('/')) {
                (*claim, rest) = (Some(value), after);
            }
        }
        Some(rest.trim_prefix("v1/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_carries_the_agent_and_its_labels() {
        let claims = PathClaims { agent: Some("pi"), project: Some("web"), band: Some("small"), task: Some("7") };
        let chat = Resource::Call(Operation::Chat);
        assert_eq!(Resource::parse("/v1/pi/p/web/b/small/t/7/chat/completions"), Some((chat, claims)));
        assert_eq!(Resource::parse("/v1/chat/completions"), Some((chat, PathClaims::default())));
        let claude = PathClaims { agent: Some("claude"), ..PathClaims::default() };
        let count = Resource::Call(Operation::CountTokens);
        assert_eq!(Resource::parse("/v1/claude/v1/messages/count_tokens"), Some((count, claude)));
    }

    #[test]
    fn a_stored_responses_id_is_one_segment() {
        let cancel = Resource::StoredResponse { id: "resp_1", action: "/cancel" };
        assert_eq!(Resource::parse("/v1/responses/resp_1/cancel").map(|it| it.0), Some(cancel));
        assert_eq!(Resource::parse("/v1/responses/../../files"), None);
    }
}
