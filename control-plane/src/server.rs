//! The control plane's own ports.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_server::AggregatedDiscoveryServiceServer;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Status};
use turnout_proto::feed_server::FeedServer;
use turnout_routing::token_digest;

use crate::api;
use crate::control::Control;
use crate::feed::FeedService;
use crate::xds::Discovery;

const MAX_MESSAGE_BYTES: usize = 128 << 20;
const KEEPALIVE: Duration = Duration::from_secs(10);

/// A PEM certificate chain and its key.
#[derive(Clone)]
pub struct Certificate {
    pub chain: PathBuf,
    pub key: PathBuf,
}

impl Certificate {
    pub fn from_flags(chain: Option<PathBuf>, key: Option<PathBuf>) -> Result<Option<Self>> {
        let absolute = |path: PathBuf| std::path::absolute(path);
        chain.zip(key).map(|(chain, key)| Ok(Self { chain: absolute(chain)?, key: absolute(key)? })).transpose()
    }
}

/// A port that is bound and not yet served.
pub struct Port {
    pub address: SocketAddr,
    incoming: TcpIncoming,
    server: Server,
}

impl Port {
    /// `flag` is the option that gave the address, less its dashes. Tokens cross these ports, so off loopback they need TLS.
    pub fn bind(flag: &str, address: SocketAddr, certificate: Option<Certificate>) -> Result<Self> {
        ensure!(
            address.ip().is_loopback() || certificate.is_some(),
            "--{flag} {address} is not a loopback address, so it needs --{flag}-cert and --{flag}-key"
        );
        let mut server = Server::builder().accept_http1(true).http2_keepalive_interval(Some(KEEPALIVE));
        if let Some(Certificate { chain, key }) = certificate {
            let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
            let tls = ServerTlsConfig::new().identity(Identity::from_pem(read(&chain)?, read(&key)?));
            server =
                server.tls_config(tls).with_context(|| format!("--{flag}-cert and --{flag}-key cannot be used"))?;
        }
        let incoming = TcpIncoming::bind(address).with_context(|| format!("cannot listen on {address} (--{flag})"))?;
        Ok(Self { address: incoming.local_addr()?, incoming: incoming.with_nodelay(Some(true)), server })
    }

    pub async fn serve(mut self, routes: Routes) -> Result<()> {
        Ok(self.server.add_routes(routes).serve_with_incoming(self.incoming).await?)
    }
}

/// xDS and the feed for Envoy, the service for ops tooling, and the HTTP API that Envoy forwards.
pub fn envoy_routes(control: &Arc<Control>) -> Result<Routes> {
    // Comparing digests gives a guesser's stopwatch nothing to go on.
    let expected = token_digest(&format!("Bearer {}", control.state.xds_token()?.expose()));
    let authenticate = move |request: Request<()>| {
        let given = request.metadata().get("authorization").and_then(|value| value.to_str().ok());
        if given.is_some_and(|given| token_digest(given) == expected) {
            Ok(request)
        } else {
            Err(Status::unauthenticated("this service is for Envoy, with the token from `turnout bootstrap`"))
        }
    };
    let discovery = AggregatedDiscoveryServiceServer::new(Discovery(control.clone()));
    let feed = FeedServer::new(FeedService(control.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES);
    Ok(crate::ops::add_services(Routes::from(api::router(control.clone())), control)?
        .add_service(InterceptedService::new(discovery, authenticate.clone()))
        .add_service(InterceptedService::new(feed, authenticate)))
}
