//! The main port, and the internal listeners that some attempts pass through.

use envoy_types::pb::envoy::config::listener::v3::listener::{
    ConnectionBalanceConfig, InternalListenerConfig, ListenerSpecifier, connection_balance_config,
};
use envoy_types::pb::envoy::config::listener::v3::{Filter, FilterChain, Listener, filter};
use envoy_types::pb::google::protobuf::{Any, BoolValue};
use serde_json::{Value, json};
use turnout_proto::names::{
    ATTEMPT_ROLE, FRONT_ROLE, HOP_CLUSTER, HOP_CLUSTER_HEADER, HOP_FAILED_HEADER, HOP_TIMEOUT_HEADER, SCHEME_HEADER,
};

use super::attach::ENTRANCE;
use super::bootstrap::NodeFiles;
use super::clusters::tunnel_name;
use super::extension::{BUFFER_BYTES, any, count, http2_options, plugin, socket, tls_socket, typed};
use super::message::message;
use super::{MainPort, routes};
use crate::plan::Destination;

pub(super) fn main(port: &MainPort, files: &NodeFiles) -> Listener {
    let wasm = |role| {
        let mut plugin = plugin(role, role, &files.module);
        plugin["allow_on_headers_stop_iteration"] = true.into();
        // The default back-off refuses calls for a second after a panic, and one of 1 ms crashes Envoy.
        plugin["failure_policy"] = "FAIL_RELOAD".into();
        plugin["reload_config"] = json!({ "backoff": { "base_interval": "0.010s" } });
        let config = typed("filters.http.wasm.v3.Wasm", json!({ "config": plugin }));
        json!({ "name": format!("turnout.{role}"), "typed_config": config })
    };
    let codec = typed("filters.http.upstream_codec.v3.UpstreamCodec", json!({}));
    let manager = json!({
        "stat_prefix": "turnout",
        "rds": {
            "route_config_name": routes::NAME,
            "config_source": { "ads": {}, "resource_api_version": "V3", "initial_fetch_timeout": "0s" },
        },
        // With no internal addresses, this makes every caller external, and Envoy drops the headers that would steer it.
        "use_remote_address": true,
        "skip_xff_append": true,
        "merge_slashes": true,
        "server_name": "turnout",
        "request_headers_timeout": "30s",
        "request_timeout": "300s",
        "http2_protocol_options": http2_options(),
        "http_filters": [wasm(FRONT_ROLE), router(json!([wasm(ATTEMPT_ROLE), { "name": "codec", "typed_config": codec }]))],
    });
    if port.internal {
        return internal(ENTRANCE, http(manager));
    }
    let mut listener = listener(ENTRANCE, http(manager));
    listener.address = Some(socket(&port.address.ip().to_string(), port.address.port()));
    // With a shared port, a second router on the same address would start, and take half of the calls.
    listener.enable_reuse_port = Some(message!(BoolValue { value: false }));
    let exact = connection_balance_config::BalanceType::ExactBalance(Default::default());
    listener.connection_balance_config = Some(message!(ConnectionBalanceConfig { balance_type: Some(exact) }));
    listener.filter_chains[0].transport_socket = port.certificate.as_ref().map(|certificate| {
        let pair = json!({ "certificate_chain": { "filename": certificate.chain }, "private_key": { "filename": certificate.key } });
        let context = json!({ "tls_certificates": [pair], "alpn_protocols": ["h2", "http/1.1"] });
        tls_socket("DownstreamTlsContext", json!({ "common_tls_context": context }))
    });
    listener
}

/// Makes one attempt under a timeout of its own, where a route has only one for all of its retries.
pub(super) fn hop() -> Listener {
    let header = |key: &str, value: &str| json!({ "header": { "key": key, "value": value } });
    let timeout = header("x-envoy-upstream-rq-per-try-timeout-ms", &format!("%REQ({HOP_TIMEOUT_HEADER})%"));
    let mutation = json!({ "mutations": {
        "request_mutations": [{ "append": timeout }],
    } });
    let route = json!({
        "match": { "prefix": "/" },
        "route": { "cluster_header": HOP_CLUSTER_HEADER, "timeout": "0s" },
        "request_headers_to_remove": [HOP_CLUSTER_HEADER, HOP_TIMEOUT_HEADER, SCHEME_HEADER],
        "response_headers_to_remove": [HOP_FAILED_HEADER],
    });
    let manager = json!({
        "stat_prefix": "turnout_hop",
        "route_config": { "virtual_hosts": [{ "name": "hop", "domains": ["*"], "routes": [route] }] },
        "scheme_header_transformation": { "match_upstream": true },
        "stream_idle_timeout": "0s",
        "local_reply_config": { "mappers": [{
            "filter": { "response_flag_filter": {} },
            "headers_to_add": [header(HOP_FAILED_HEADER, "%RESPONSE_FLAGS%")],
        }] },
        "http_filters": [
            { "name": "timeout", "typed_config": typed("filters.http.header_mutation.v3.HeaderMutation", mutation) },
            router(json!([])),
        ],
    });
    internal(HOP_CLUSTER, http(manager))
}

/// Carries a destination's connections through its proxy, by CONNECT.
pub(super) fn tunnel(cluster: &str, destination: &Destination) -> Option<Listener> {
    let (upstream, name) = (&destination.upstream, tunnel_name(cluster));
    let host = if upstream.host.contains(':') { format!("[{}]", upstream.host) } else { upstream.host.clone() };
    let tunnel = json!({ "hostname": format!("{host}:{}", upstream.port) });
    let proxy = json!({ "stat_prefix": "turnout_tunnel", "cluster": name, "tunneling_config": tunnel });
    upstream.proxy.is_some().then(|| internal(&name, any("filters.network.tcp_proxy.v3.TcpProxy", proxy)))
}

fn router(upstream_filters: Value) -> Value {
    let router =
        json!({ "suppress_envoy_headers": true, "dynamic_stats": false, "upstream_http_filters": upstream_filters });
    json!({ "name": "router", "typed_config": typed("filters.http.router.v3.Router", router) })
}

fn http(mut manager: Value) -> Any {
    manager["generate_request_id"] = false.into();
    // Nothing can be added to a stream after a reset, so the caller should at least see it end at once.
    manager["delayed_close_timeout"] = "0s".into();
    any("filters.network.http_connection_manager.v3.HttpConnectionManager", manager)
}

fn internal(name: &str, filter: Any) -> Listener {
    let mut listener = listener(name, filter);
    listener.listener_specifier = Some(ListenerSpecifier::InternalListener(InternalListenerConfig::default()));
    listener
}

fn listener(name: &str, filter: Any) -> Listener {
    let filter = message!(Filter { name: name.to_owned(), config_type: Some(filter::ConfigType::TypedConfig(filter)) });
    message!(Listener {
        name: name.to_owned(),
        per_connection_buffer_limit_bytes: count(BUFFER_BYTES),
        filter_chains: vec![message!(FilterChain { filters: vec![filter] })],
    })
}
