//! Something that takes calls: turnout, a bare Envoy, the provider itself or a peer.

use std::net::SocketAddr;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use turnout_tests::Wire;

use crate::usage::family;

#[derive(Clone)]
pub struct Gateway {
    pub name: String,
    pub addr: SocketAddr,
    /// The processes that calls pass through.
    pub serving: Vec<u32>,
    /// Its other processes.
    pub background: Vec<u32>,
    /// What stands before `/v1` in a path, on the OpenAI wires and on Messages.
    pub roots: [String; 2],
    /// What stands before the name of a model.
    pub model_prefix: String,
    pub translates: bool,
}

impl Gateway {
    pub fn new(name: &str, addr: SocketAddr, serving: Vec<u32>) -> Self {
        let (background, roots, model_prefix) = Default::default();
        Self { name: name.to_owned(), addr, serving, background, roots, model_prefix, translates: true }
    }

    pub fn path(&self, wire: Wire) -> String {
        [&self.roots[usize::from(wire == Wire::Messages)], wire.path()].concat()
    }
}

impl FromStr for Gateway {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let [name, url, pid, options @ ..] = &text.split(',').collect::<Vec<_>>()[..] else {
            bail!("a peer is NAME,URL,PID, then any of model=PREFIX and messages=PATH");
        };
        let url: Url = url.parse().context("the peer's URL")?;
        let addr = *url.socket_addrs(|| None)?.first().context("the peer's host has no address")?;
        ensure!(url.scheme() == "http" && addr.ip().is_loopback(), "a peer serves plain HTTP on this machine");
        let mut peer = Self::new(name, addr, family(pid.parse().context("the peer's process id")?));
        peer.roots = [(); 2].map(|()| url.path().trim_end_matches('/').to_owned());
        for option in options {
            match option.split_once('=') {
                Some(("model", prefix)) => prefix.clone_into(&mut peer.model_prefix),
                Some(("messages", root)) => root.clone_into(&mut peer.roots[1]),
                _ => bail!("{option} is neither model=PREFIX nor messages=PATH"),
            }
        }
        Ok(peer)
    }
}
