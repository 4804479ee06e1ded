//! Extension configuration, written as the JSON that Envoy documents and sent as a `TypedStruct`.

use envoy_types::pb::envoy::config::core::v3::{Address, EnvoyInternalAddress, SocketAddress, TransportSocket};
use envoy_types::pb::envoy::config::core::v3::{address, envoy_internal_address, socket_address, transport_socket};
use envoy_types::pb::google::protobuf::{Any, Duration, UInt32Value};
use prost::Message;
use prost_types::value::Kind;
use serde_json::{Value, json};
use turnout_proto::names::VM_ID;

use super::message::message;

/// Small buffers are what lets a slow caller slow its provider down.
/// Most turns still fit, so Envoy need not stop and restart reading in the middle of one.
pub const BUFFER_BYTES: u32 = 256 << 10;
const STREAM_WINDOW_BYTES: u32 = 64 << 10;
/// The HTTP/2 window of a whole connection, which many streams share.
const CONNECTION_WINDOW_BYTES: u32 = 16 << 20;

/// `xds.type.v3.TypedStruct`, over ordered maps: the same configuration must always be the same bytes.
#[derive(Message)]
struct TypedStruct {
    #[prost(string, tag = "1")]
    type_url: String,
    #[prost(message, optional, tag = "2")]
    value: Option<prost_types::Struct>,
}

/// Gives `fields` the type `envoy.extensions.<name>`.
pub fn typed(name: &str, mut fields: Value) -> Value {
    fields["@type"] = format!("type.googleapis.com/envoy.extensions.{name}").into();
    fields
}

/// The same, for a field of a generated type.
pub fn any(name: &str, fields: Value) -> Any {
    let value = match protobuf(fields).kind {
        Some(Kind::StructValue(fields)) => Some(fields),
        _ => None,
    };
    let typed = TypedStruct { type_url: format!("type.googleapis.com/envoy.extensions.{name}"), value };
    message!(Any { type_url: "type.googleapis.com/xds.type.v3.TypedStruct".to_owned(), value: typed.encode_to_vec() })
}

fn protobuf(value: Value) -> prost_types::Value {
    match value {
        Value::Null => Kind::NullValue(0).into(),
        Value::Bool(value) => value.into(),
        Value::Number(number) => number.as_f64().unwrap_or_default().into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(protobuf).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(name, value)| (name, protobuf(value)));
            fields.collect::<std::collections::BTreeMap<_, _>>().into()
        }
    }
}

/// One role of the filter. Roles with the same module and VM id share a VM on each thread.
pub fn plugin(role: &str, configuration: &str, module: &str) -> Value {
    json!({
        "name": role,
        "root_id": role,
        "configuration": { "@type": "type.googleapis.com/google.protobuf.StringValue", "value": configuration },
        "vm_config": { "vm_id": VM_ID, "runtime": "envoy.wasm.runtime.v8", "code": { "local": { "filename": module } } },
    })
}

pub fn http2_options() -> Value {
    json!({ "initial_stream_window_size": STREAM_WINDOW_BYTES, "initial_connection_window_size": CONNECTION_WINDOW_BYTES })
}

/// Trusts `trusted_ca`, a data source, for this host alone.
pub fn verified_tls(host: &str, trusted_ca: Value) -> Value {
    let named = host.parse::<std::net::IpAddr>().is_err();
    let name = json!({ "san_type": if named { "DNS" } else { "IP_ADDRESS" }, "matcher": { "exact": host } });
    json!({
        "sni": if named { host } else { "" },
        "common_tls_context": {
            "tls_params": { "tls_minimum_protocol_version": "TLSv1_2", "tls_maximum_protocol_version": "TLSv1_3" },
            "validation_context": { "trusted_ca": trusted_ca, "match_typed_subject_alt_names": [name] },
        },
    })
}

pub fn tls_socket(context: &str, fields: Value) -> TransportSocket {
    let config = any(&format!("transport_sockets.tls.v3.{context}"), fields);
    message!(TransportSocket {
        name: "tls".to_owned(),
        config_type: Some(transport_socket::ConfigType::TypedConfig(config))
    })
}

pub fn socket(host: &str, port: u16) -> Address {
    let port_specifier = Some(socket_address::PortSpecifier::PortValue(port.into()));
    let socket = message!(SocketAddress { address: host.to_owned(), port_specifier });
    message!(Address { address: Some(address::Address::SocketAddress(socket)) })
}

pub fn internal(listener: &str) -> Address {
    let name = envoy_internal_address::AddressNameSpecifier::ServerListenerName(listener.to_owned());
    let internal = message!(EnvoyInternalAddress { address_name_specifier: Some(name) });
    message!(Address { address: Some(address::Address::EnvoyInternalAddress(internal)) })
}

pub fn duration(duration: std::time::Duration) -> Option<Duration> {
    Some(message!(Duration { seconds: duration.as_secs() as i64, nanos: duration.subsec_nanos() as i32 }))
}

pub fn count(value: u32) -> Option<UInt32Value> {
    Some(message!(UInt32Value { value }))
}
