//! `providers`, and the checks on other sections' references to them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use turnout_routing::{AuthStyle, Band, FgTransport, Name, Provider};
use turnout_wire::Wire;

use super::{NETWORKS, WIRES, commands, connection, endpoint, entries, models};
use crate::yaml::{Fields, Node};
use crate::{Connection, Preset};

const KEYS: [&str; 23] = [
    "impl",
    "account",
    "description",
    "enabled",
    "drain",
    "wire",
    "base_url",
    "ca_file",
    "proxy",
    "auth_header",
    "api_key_env",
    "api_key_file",
    "api_key_command",
    "credentials",
    "headers",
    "cli",
    "capabilities",
    "networks",
    "fg_transport",
    "timeout_ms",
    "models",
    "available_models",
    "model_info",
];

const AUTH_STYLES: [(&str, AuthStyle); 3] =
    [("authorization", AuthStyle::Bearer), ("x-api-key", AuthStyle::XApiKey), ("api-key", AuthStyle::ApiKey)];

const TRANSPORTS: [(&str, FgTransport); 2] =
    [("anthropic-passthrough", FgTransport::AnthropicPassthrough), ("bridge", FgTransport::Bridge)];

#[derive(Default)]
pub(super) struct Providers {
    pub by_id: BTreeMap<Name, Provider>,
    pub connections: BTreeMap<Name, Connection>,
    catalogues: BTreeMap<Name, models::Catalogue>,
    /// Those that could not be read at all. A reference to one is no further error.
    unreadable: BTreeSet<Name>,
}

impl Providers {
    /// `embedders` serve embeddings, and so need no bands.
    pub fn read(section: Option<&Node<'_>>, embedders: &BTreeSet<&str>, dir: &Path) -> Self {
        let mut providers = Self::default();
        let entries = entries(section);
        if let Some(section) = section.filter(|section| section.is_map() && entries.is_empty()) {
            section.error("at least one provider is needed");
        }
        for (id, node) in entries {
            node.check_id(id);
            if id == "pool" {
                node.error("\"pool\" cannot be a provider's id, because pool/NAME names a pool");
            }
            match node.fields_except(&KEYS, connection::refuse_inline_key) {
                Some(fields) => providers.add(id.into(), &fields, embedders, dir),
                None => drop(providers.unreadable.insert(id.into())),
            }
        }
        providers
    }

    fn add(&mut self, id: Name, fields: &Fields<'_>, embedders: &BTreeSet<&str>, dir: &Path) {
        let label = fields.get("impl").and_then(Node::id);
        let preset = label.as_deref().and_then(Preset::named).unwrap_or(Preset::COMPATIBLE);
        let enabled = fields.flag("enabled", true);
        let wire = fields.get("wire").and_then(|node| node.choice(&WIRES)).unwrap_or(preset.wire);
        let auth = fields.get("auth_header").and_then(|node| node.choice(&AUTH_STYLES));
        fields.get("description").and_then(Node::text);
        let capabilities = fields.get("capabilities").and_then(|node| node.fields(&["tools", "streaming"]));
        // Every provider can stream, so that flag is only checked.
        capabilities.as_ref().map(|it| it.flag("streaming", false));

        let catalogue = models::Catalogue::read(&id, fields.get("available_models"));
        let models = models::bands(fields.get("models"), &catalogue);
        if enabled && models.is_empty() && !embedders.contains(&*id) {
            fields.node.error("an enabled provider needs a model for at least one band, under \"models\"");
        }
        let address = endpoint::read(fields, &preset, enabled, dir);
        let (slots, keys) = connection::slots(fields, &preset, address.as_ref().map(|(url, _)| url), dir);
        let headers = connection::headers(fields.get("headers"), &preset);
        let cli = commands::vendor_cli(fields, preset == Preset::CLAUDE_CODE && slots.is_empty(), wire, dir);
        let provider = Provider {
            id: id.clone(),
            preset: label.filter(|label| Preset::named(label).is_none()).unwrap_or_else(|| preset.name.into()),
            account: fields.get("account").and_then(Node::model).unwrap_or_else(|| "unknown".into()),
            enabled,
            drained: fields.flag("drain", false),
            wire,
            dialect: preset.dialect,
            endpoint: address.as_ref().map(|(url, upstream)| endpoint::describe(url, upstream)).unwrap_or_default(),
            auth: auth.unwrap_or(preset.auth_on(wire)),
            by_cli: cli.is_some(),
            slots,
            tools: capabilities.is_some_and(|it| it.flag("tools", false)),
            networks: fields.written("networks").and_then(|node| node.choices(&NETWORKS)),
            offload_target: false,
            fg_transport: fields.get("fg_transport").and_then(|node| transport(node, wire)),
            timeouts: fields.get("timeout_ms").map(|node| models::timeouts(node, &models)).unwrap_or_default(),
            available_models: catalogue.listed.clone(),
            model_info: models::info(fields.get("model_info")),
            models,
        };
        if let Some((base_url, upstream)) = address.filter(|_| enabled) {
            self.connections.insert(id.clone(), Connection { base_url, upstream, keys, headers, cli });
        }
        self.catalogues.insert(id.clone(), catalogue);
        self.by_id.insert(id, provider);
    }

    /// The provider that `node` names.
    pub fn named(&self, node: &Node<'_>) -> Option<&Provider> {
        self.find(node, &node.model()?)
    }

    pub fn find(&self, at: &Node<'_>, id: &str) -> Option<&Provider> {
        let found = self.by_id.get(id);
        if found.is_none() && !self.unreadable.contains(id) && !self.by_id.is_empty() {
            at.error_near(format!("there is no provider \"{id}\""), id, self.by_id.keys().map(AsRef::as_ref));
        }
        found
    }

    pub fn catalogue(&self, provider: &Provider) -> &models::Catalogue {
        &self.catalogues[&provider.id]
    }
}

fn transport(node: &Node<'_>, wire: Wire) -> Option<FgTransport> {
    let transport = node.choice(&TRANSPORTS)?;
    if transport == FgTransport::AnthropicPassthrough && wire != Wire::Messages {
        node.error(format!("a passthrough needs wire: messages, and this provider's is {}; use bridge", wire.name()));
    }
    Some(transport)
}

pub(super) fn require_band(at: &Node<'_>, provider: &Provider, band: Band) {
    if !provider.models.contains_key(&band) {
        at.error(format!("\"{0}\" has no {band} model; set providers.{0}.models.{band}", provider.id));
    }
}
