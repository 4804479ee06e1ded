//! What Envoy needs before it can ask for the rest.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::google::protobuf::value::Kind;
use serde_json::{Value, json};
use turnout_proto::names::{CONTROL_CLUSTER, FEED_ROLE};

use super::extension::{plugin, typed, verified_tls};
use crate::state::StateDir;

/// In Envoy's working folder. A relative path keeps clear of the limit on a socket path's length.
pub const ADMIN_SOCKET: &str = "admin.sock";

const NAMES: &str = "/common_tls_context/validation_context/match_typed_subject_alt_names";

pub struct Bootstrap<'a> {
    pub node: &'a str,
    /// The host and gRPC port of each control plane. Envoy follows one at a time.
    pub planes: &'a [(String, u16)],
    /// This Envoy's main port, if it is not the one that the control plane names.
    pub port: Option<u16>,
    /// The CA of the control plane's certificate, if it has one.
    pub ca: Option<&'a Path>,
    pub admin_socket: bool,
}

/// What xDS has to know of Envoy's machine. The bootstrap states them in the node's metadata.
pub(super) struct NodeFiles {
    pub module: String,
    pub system_ca: String,
    pub port: Option<u16>,
}

impl NodeFiles {
    pub fn of(node: &Node) -> Option<Self> {
        let field = |name: &str| match &node.metadata.as_ref()?.fields.get(name)?.kind {
            Some(Kind::StringValue(path)) => Some(path.clone()),
            _ => None,
        };
        let port = field("turnout_port").and_then(|port| port.parse().ok());
        Some(Self { port, module: field("turnout_filter")?, system_ca: field("turnout_system_ca")? })
    }
}

impl Bootstrap<'_> {
    /// Also writes the filter into the state folder, for Envoy to load. The result holds Envoy's token.
    pub fn render(&self, state: &StateDir) -> Result<Value> {
        let (module, token) = (state.install_filter()?, state.xds_token()?);
        let feed = plugin(FEED_ROLE, &format!("{FEED_ROLE}\n{}", token.expose()), &module.to_string_lossy());
        let over_ads = json!({ "ads": {}, "resource_api_version": "V3", "initial_fetch_timeout": "0s" });
        let mut bootstrap = json!({
            "node": {
                "id": self.node,
                "cluster": "turnout",
                "metadata": { "turnout_filter": module, "turnout_system_ca": system_ca()? },
            },
            "bootstrap_extensions": [
                { "name": "internal_listener", "typed_config": typed("bootstrap.internal_listener.v3.InternalListener", json!({ "buffer_size_kb": 64 })) },
                { "name": "turnout_feed", "typed_config": typed("wasm.v3.WasmService", json!({ "singleton": true, "config": feed })) },
            ],
            "dynamic_resources": {
                "ads_config": {
                    "api_type": "GRPC",
                    "transport_api_version": "V3",
                    "set_node_on_first_message_only": true,
                    "grpc_services": [{
                        "envoy_grpc": {
                            "cluster_name": CONTROL_CLUSTER,
                            "retry_policy": { "retry_back_off": { "base_interval": "0.1s", "max_interval": "0.5s" } },
                        },
                        "initial_metadata": [{ "key": "authorization", "value": format!("Bearer {}", token.expose()) }],
                    }],
                },
                "cds_config": over_ads,
                "lds_config": over_ads,
            },
            "static_resources": { "clusters": [self.control_cluster()?] },
            "overload_manager": {
                "resource_monitors": [{
                    "name": "envoy.resource_monitors.global_downstream_max_connections",
                    "typed_config": typed(
                        "resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig",
                        json!({ "max_active_downstream_connections": 100_000 }),
                    ),
                }],
            },
        });
        if let Some(port) = self.port {
            bootstrap["node"]["metadata"]["turnout_port"] = port.to_string().into();
        }
        if self.admin_socket {
            bootstrap["admin"] = json!({ "address": { "pipe": { "path": ADMIN_SOCKET, "mode": 0o600 } } });
        }
        Ok(bootstrap)
    }

    fn control_cluster(&self) -> Result<Value> {
        let (mut endpoints, mut named) = (Vec::new(), false);
        for (host, port) in self.planes {
            let address = host.parse::<IpAddr>().ok();
            let local = host == "localhost" || address.is_some_and(|address| address.is_loopback());
            ensure!(local || self.ca.is_some(), "provider keys travel to Envoy, so {host} needs TLS: give --grpc-ca");
            let address = json!({ "socket_address": { "address": host, "port_value": port } });
            endpoints.push(json!({ "endpoint": { "address": address } }));
            named |= host.parse::<IpAddr>().is_err();
        }
        let http2 = json!({ "connection_keepalive": { "interval": "10s", "timeout": "20s" } });
        let mut cluster = json!({
            "name": CONTROL_CLUSTER,
            "type": if named { "STRICT_DNS" } else { "STATIC" },
            "dns_lookup_family": "V4_PREFERRED",
            "connect_timeout": "2s",
            "load_assignment": { "cluster_name": CONTROL_CLUSTER, "endpoints": [{ "lb_endpoints": endpoints }] },
            "typed_extension_protocol_options": {
                "envoy.extensions.upstreams.http.v3.HttpProtocolOptions": typed(
                    "upstreams.http.v3.HttpProtocolOptions",
                    json!({ "explicit_http_config": { "http2_protocol_options": http2 } }),
                ),
            },
        });
        if named || endpoints.len() > 1 {
            cluster["health_checks"] = json!([{
                "grpc_health_check": {},
                "interval": "0.5s",
                "no_traffic_interval": "0.5s",
                "timeout": "5s",
                "healthy_threshold": 1,
                "unhealthy_threshold": 1,
            }]);
            // By default, Envoy would go back to the dead ones once they are more than half.
            cluster["common_lb_config"] = json!({ "healthy_panic_threshold": { "value": 1 } });
        }
        if let Some(ca) = self.ca {
            let ca = json!({ "filename": std::path::absolute(ca)? });
            let mut each = self.planes.iter().map(|(host, _)| verified_tls(host, ca.clone()));
            let mut tls = each.next().context("no control plane is named")?;
            for other in each {
                tls["sni"] = if other["sni"] == tls["sni"] { tls["sni"].take() } else { "".into() };
                let names = tls.pointer_mut(NAMES).and_then(Value::as_array_mut).context("no names to verify")?;
                names.extend(other.pointer(NAMES).map(|names| names[0].clone()));
            }
            tls["common_tls_context"]["alpn_protocols"] = json!(["h2"]);
            let config = typed("transport_sockets.tls.v3.UpstreamTlsContext", tls);
            cluster["transport_socket"] = json!({ "name": "tls", "typed_config": config });
        }
        Ok(cluster)
    }
}

fn system_ca() -> Result<PathBuf> {
    openssl_probe::probe().cert_file.context("no CA bundle was found; install ca-certificates or set SSL_CERT_FILE")
}
