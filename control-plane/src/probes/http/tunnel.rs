//! Plain HTTP through a proxy's CONNECT tunnel, which is how Envoy sends calls there.
//!
//! reqwest asks for a tunnel only under TLS, and takes no connection but its own. So it connects to a private socket,
//! and each connection is joined to a tunnel that was opened for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use reqwest::ClientBuilder;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tonic::transport::Uri;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

/// For a client that gave up after its tunnel was opened.
const UNCLAIMED_AFTER: Duration = Duration::from_secs(10);

struct Entrance {
    proxy: Uri,
    server: Uri,
    listener: UnixListener,
    _folder: TempDir,
}

/// Whatever its requests' URLs, the client then talks to `server` alone.
pub fn through(client: ClientBuilder, proxy: &str, server: &str) -> Result<ClientBuilder> {
    let folder = TempDir::new()?;
    let socket = folder.path().join("tunnel");
    let listener = UnixListener::bind(&socket)?;
    let entrance = Arc::new(Entrance { proxy: proxy.parse()?, server: server.parse()?, listener, _folder: folder });
    let layer = tower::layer::layer_fn(move |connector| tunnelled(connector, entrance.clone()));
    Ok(client.unix_socket(socket).connector_layer(layer))
}

fn tunnelled<S, R>(connector: S, entrance: Arc<Entrance>) -> BoxCloneSyncService<R, S::Response, BoxError>
where
    S: Service<R, Error = BoxError, Future: Send> + Clone + Send + Sync + 'static,
    R: Send + 'static,
{
    BoxCloneSyncService::new(tower::service_fn(move |request| {
        let (connector, entrance) = (connector.clone(), entrance.clone());
        async move {
            let mut proxy = HttpConnector::new();
            proxy.set_nodelay(true);
            let tunnel = Tunnel::new(entrance.proxy.clone(), proxy).oneshot(entrance.server.clone()).await?;
            tokio::spawn(async move {
                let (mut near, _) = tokio::time::timeout(UNCLAIMED_AFTER, entrance.listener.accept()).await??;
                tokio::io::copy_bidirectional(&mut near, &mut TokioIo::into_inner(tunnel)).await
            });
            connector.oneshot(request).await
        }
    }))
}
