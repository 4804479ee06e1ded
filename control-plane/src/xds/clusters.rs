//! One cluster for each server that providers are on.

use std::net::IpAddr;
use std::time::Duration;

use envoy_types::pb::envoy::config::cluster::v3::UpstreamConnectionOptions;
use envoy_types::pb::envoy::config::cluster::v3::cluster::{ClusterDiscoveryType, CustomClusterType, DiscoveryType};
use envoy_types::pb::envoy::config::cluster::v3::{CircuitBreakers, Cluster, circuit_breakers};
use envoy_types::pb::envoy::config::core::v3::{Address, TcpKeepalive, TypedExtensionConfig};
use envoy_types::pb::envoy::config::endpoint::v3::lb_endpoint::HostIdentifier;
use envoy_types::pb::envoy::config::endpoint::v3::{ClusterLoadAssignment, Endpoint, LbEndpoint, LocalityLbEndpoints};
use envoy_types::pb::envoy::extensions::clusters::common::dns::v3::DnsLookupFamily;
use envoy_types::pb::envoy::extensions::clusters::dns::v3::{DnsCluster, dns_cluster::RefreshRate};
use envoy_types::pb::envoy::extensions::network::dns_resolver::cares::v3::CaresDnsResolverConfig;
use envoy_types::pb::google::protobuf::UInt64Value;
use envoy_types::util::pack_any;
use serde_json::{Value, json};
use turnout_proto::names::HOP_CLUSTER;

use super::bootstrap::NodeFiles;
use super::extension::{BUFFER_BYTES, any, count, duration, http2_options, internal, socket, tls_socket, verified_tls};
use super::message::message;
use crate::plan::Destination;

/// Envoy's default circuit breakers let only three retries run at once, and every fallback is a retry.
const UNLIMITED: u32 = 1_000_000;

pub(super) fn hop() -> Cluster {
    let cluster = fixed(HOP_CLUSTER, internal(HOP_CLUSTER), Duration::from_secs(1));
    speaking(cluster, json!({ "explicit_http_config": { "http_protocol_options": {} } }))
}

/// The destination's cluster, and that of its proxy if it has one.
pub(super) fn for_destination(name: &str, destination: &Destination, files: &NodeFiles) -> Vec<Cluster> {
    let Destination { upstream, ca, connect_timeout } = destination;
    let proxy = upstream.proxy.as_ref().map(|(host, port)| reaching(&tunnel_name(name), host, *port, *connect_timeout));
    let mut cluster = match proxy {
        // The proxy resolves the provider's name: behind one, this machine often cannot.
        Some(_) => fixed(name, internal(&tunnel_name(name)), *connect_timeout),
        None => reaching(name, &upstream.host, upstream.port, *connect_timeout),
    };
    let mut protocol = json!({ "explicit_http_config": { "http_protocol_options": {} } });
    if upstream.tls {
        let trusted = ca.as_ref().map_or(json!({ "filename": files.system_ca }), |pem| json!({ "inline_string": pem }));
        cluster.transport_socket = Some(tls_socket("UpstreamTlsContext", verified_tls(&upstream.host, trusted)));
        protocol = json!({ "auto_config": { "http2_protocol_options": http2_options() } });
    }
    [speaking(cluster, protocol)].into_iter().chain(proxy).collect()
}

/// Names both the internal listener that opens a tunnel, and the cluster of the proxy that it asks.
pub(super) fn tunnel_name(cluster: &str) -> String {
    format!("{cluster}.tunnel")
}

fn reaching(name: &str, host: &str, port: u16, connect_timeout: Duration) -> Cluster {
    let mut cluster = fixed(name, socket(host, port), connect_timeout);
    let tcp_keepalive =
        message!(TcpKeepalive { keepalive_time: count(30), keepalive_interval: count(10), keepalive_probes: count(3) });
    cluster.upstream_connection_options =
        Some(message!(UpstreamConnectionOptions { tcp_keepalive: Some(tcp_keepalive) }));
    if host.parse::<IpAddr>().is_ok() {
        return cluster;
    }
    // A new cluster holds up the rollout until its name has resolved or failed to.
    let resolver = message!(CaresDnsResolverConfig {
        query_timeout_seconds: Some(message!(UInt64Value { value: 1 })),
        query_tries: count(2),
    });
    let dns = message!(DnsCluster {
        dns_lookup_family: DnsLookupFamily::V4Preferred.into(),
        dns_refresh_rate: duration(Duration::from_secs(30)),
        dns_failure_refresh_rate: Some(message!(RefreshRate {
            base_interval: duration(Duration::from_secs(1)),
            max_interval: duration(Duration::from_secs(10)),
        })),
        typed_dns_resolver_config: Some(message!(TypedExtensionConfig {
            name: "envoy.network.dns_resolver.cares".to_owned(),
            typed_config: Some(pack_any(resolver)),
        })),
    });
    let typed_config = Some(pack_any(dns));
    let kind = message!(CustomClusterType { name: "envoy.cluster.dns".to_owned(), typed_config });
    cluster.cluster_discovery_type = Some(ClusterDiscoveryType::ClusterType(kind));
    // A cluster with no endpoint ends the chain. Nothing can listen on port 0, so this one fails like any other.
    cluster.load_assignment.get_or_insert_default().endpoints.push(endpoints(socket("127.0.0.1", 0), 1));
    cluster
}

fn fixed(name: &str, address: Address, connect_timeout: Duration) -> Cluster {
    let thresholds = message!(circuit_breakers::Thresholds {
        max_connections: count(UNLIMITED),
        max_pending_requests: count(UNLIMITED),
        max_requests: count(UNLIMITED),
        max_retries: count(UNLIMITED),
    });
    message!(Cluster {
        name: name.to_owned(),
        cluster_discovery_type: Some(ClusterDiscoveryType::Type(DiscoveryType::Static.into())),
        connect_timeout: duration(connect_timeout),
        per_connection_buffer_limit_bytes: count(BUFFER_BYTES),
        circuit_breakers: Some(message!(CircuitBreakers { thresholds: vec![thresholds] })),
        load_assignment: Some(message!(ClusterLoadAssignment {
            cluster_name: name.to_owned(),
            endpoints: vec![endpoints(address, 0)],
        })),
    })
}

fn endpoints(address: Address, priority: u32) -> LocalityLbEndpoints {
    let endpoint = HostIdentifier::Endpoint(message!(Endpoint { address: Some(address) }));
    let lb_endpoints = vec![message!(LbEndpoint { host_identifier: Some(endpoint) })];
    message!(LocalityLbEndpoints { lb_endpoints, priority })
}

fn speaking(mut cluster: Cluster, mut protocol: Value) -> Cluster {
    // Closing an idle connection before the provider's load balancer does keeps a call from racing with that.
    protocol["common_http_protocol_options"] = json!({ "idle_timeout": "50s" });
    let options = any("upstreams.http.v3.HttpProtocolOptions", protocol);
    cluster
        .typed_extension_protocol_options
        .insert("envoy.extensions.upstreams.http.v3.HttpProtocolOptions".into(), options);
    cluster
}
