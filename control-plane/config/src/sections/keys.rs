//! `keys` and `auth`: who may call, and what each caller may do.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use turnout_routing::{Auth, Budget, Key, Name, Period};

use super::{Providers, entries, items};
use crate::TokenSource;
use crate::yaml::{Fields, Node};

const KEYS: [&str; 9] = ["token_sha256", "token_env", "allow", "agent", "job", "budget", "rpm", "tpm", "max_cost"];
const PERIODS: [(&str, Period); 3] = [("day", Period::Day), ("week", Period::Week), ("month", Period::Month)];
const AUTHS: [(&str, Auth); 3] = [("keys", Auth::Keys), ("none", Auth::None), ("external", Auth::External)];
const HIGHEST_RATE: u64 = 1_000_000_000_000;

/// A `keys` section asks for keys even when it is empty, so that removing the last key lets no one in.
pub(super) fn auth(written: Option<&Node<'_>>, keys: Option<&Node<'_>>) -> Auth {
    let auth = written.and_then(|node| node.choice(&AUTHS));
    if let Some(node) = written.filter(|_| auth == Some(Auth::None) && keys.is_some()) {
        node.warn("it is none, so a caller needs none of the keys and can avoid their limits");
    }
    auth.unwrap_or(if keys.is_some() { Auth::Keys } else { Auth::None })
}

pub(super) fn read(
    section: Option<&Node<'_>>,
    providers: &Providers,
) -> (BTreeMap<Name, Arc<Key>>, BTreeMap<Name, TokenSource>) {
    let mut holders = HashMap::new();
    let read = |(name, node): (&str, Node<'_>)| {
        let name = node.check_id(name).unwrap_or_default();
        let fields = node.fields_except(&KEYS, refuse_inline_token)?;
        let key = Arc::new(key(name.clone(), &fields, providers));
        let token = token(&fields)?;
        let (TokenSource::Sha256(source) | TokenSource::Env(source)) = &token;
        if let Some(other) = holders.insert(source.clone(), name.clone()) {
            node.error(format!("it has the same token as \"{other}\""));
        }
        Some(((name.clone(), key), (name, token)))
    };
    entries(section).into_iter().filter_map(read).unzip()
}

fn refuse_inline_token(key: &str, node: &Node<'_>) -> bool {
    let inline = key == "token";
    if inline {
        node.error("a token is never written in this file; use token_sha256 or token_env");
    }
    inline
}

fn token(fields: &Fields<'_>) -> Option<TokenSource> {
    match fields.one_of(&["token_sha256", "token_env"]) {
        Some(("token_env", node)) => node.variable().map(TokenSource::Env),
        Some((_, node)) => match node.text()? {
            hex if hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Some(TokenSource::Sha256(hex.to_ascii_lowercase()))
            }
            _ => node.refuse("expected the token's SHA-256, as 64 hex digits"),
        },
        None => fields.node.refuse("it needs token_sha256 or token_env"),
    }
}

fn key(name: Name, fields: &Fields<'_>, providers: &Providers) -> Key {
    let rate = |key| fields.written(key).and_then(|node| node.whole(1..=HIGHEST_RATE));
    let patterns = |node| items(Some(node)).iter().filter_map(|item| pattern(item, providers)).collect();
    Key {
        name,
        allow: fields.written("allow").map(patterns),
        agent: fields.written("agent").and_then(Node::id),
        job: fields.written("job").and_then(Node::id),
        budget: fields.written("budget").and_then(budget),
        rpm: rate("rpm"),
        tpm: rate("tpm"),
        max_cost: fields.written("max_cost").and_then(Node::dollars),
    }
}

fn pattern(node: &Node<'_>, providers: &Providers) -> Option<String> {
    let pattern = node.model()?;
    match pattern.split_once('/') {
        None if !pattern.contains('*') => {
            node.error(format!("\"{pattern}\" can match nothing: write provider/model, in which * matches anything"));
        }
        // Only a warning, so that a provider can be removed without touching every key.
        Some((provider, _)) if !provider.contains('*') && !providers.by_id.contains_key(provider) => {
            node.warn(format!("there is no provider \"{provider}\", so this matches nothing"));
        }
        _ => {}
    }
    Some(pattern.to_string())
}

fn budget(node: &Node<'_>) -> Option<Budget> {
    let fields = node.fields(&["usd", "per"])?;
    let usd = fields.require("usd").and_then(Node::dollars);
    let per = fields.require("per").and_then(|node| node.choice(&PERIODS));
    Some(Budget { usd: usd?, per: per? })
}
