//! Envoy's listeners, routes and clusters, over one aggregated discovery stream.

mod attach;
mod bootstrap;
mod clusters;
mod extension;
mod held;
mod listeners;
mod message;
mod rollout;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;

use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_server::AggregatedDiscoveryService;
use envoy_types::pb::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

pub use attach::attach;
pub use bootstrap::{ADMIN_SOCKET, Bootstrap};

use crate::control::Control;
use crate::server::Certificate;

/// Where Envoy takes calls. No configuration reload changes it, because a listener update cuts streams.
#[derive(Clone)]
pub struct MainPort {
    pub address: SocketAddr,
    /// Paths on Envoy's machine.
    pub certificate: Option<Certificate>,
    /// Nothing listens on `address`: calls come from Envoy's other listeners.
    pub internal: bool,
}

pub struct Discovery(pub Arc<Control>);

#[tonic::async_trait]
impl AggregatedDiscoveryService for Discovery {
    type StreamAggregatedResourcesStream = ReceiverStream<Result<DiscoveryResponse, Status>>;
    type DeltaAggregatedResourcesStream = ReceiverStream<Result<DeltaDiscoveryResponse, Status>>;

    async fn stream_aggregated_resources(
        &self,
        request: Request<Streaming<DiscoveryRequest>>,
    ) -> Result<Response<Self::StreamAggregatedResourcesStream>, Status> {
        let (outgoing, stream) = mpsc::channel(4);
        tokio::spawn(rollout::serve(self.0.clone(), request.into_inner(), outgoing));
        Ok(Response::new(ReceiverStream::new(stream)))
    }

    async fn delta_aggregated_resources(
        &self,
        _: Request<Streaming<DeltaDiscoveryRequest>>,
    ) -> Result<Response<Self::DeltaAggregatedResourcesStream>, Status> {
        Err(Status::unimplemented("turnout serves state-of-the-world xDS: set api_type to GRPC"))
    }
}
