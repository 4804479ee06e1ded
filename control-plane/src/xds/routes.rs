//! The main port's two routes: one to the control plane, and one for every call, whose cluster the filter picks.

use std::time::Duration;

use envoy_types::pb::envoy::config::core::v3::TypedExtensionConfig;
use envoy_types::pb::envoy::config::route::v3::header_matcher::HeaderMatchSpecifier;
use envoy_types::pb::envoy::config::route::v3::retry_policy::RetryBackOff;
use envoy_types::pb::envoy::config::route::v3::route_action::ClusterSpecifier;
use envoy_types::pb::envoy::config::route::v3::{
    ClusterSpecifierPlugin, HeaderMatcher, InternalRedirectPolicy, RetryPolicy, Route, RouteAction, RouteConfiguration,
    RouteMatch, VirtualHost, route, route_match,
};
use envoy_types::pb::google::protobuf::UInt64Value;
use serde_json::{Map, json};
use turnout_proto::names::{ADVANCE_HEADER, CONTROL_CLUSTER, CONTROL_HEADER, HOP_CLUSTER, NEXT_CLUSTER, SCHEME_HEADER};
use turnout_routing::Limits;

use super::extension::{any, count, duration, typed};
use super::message::message;
use crate::plan::Topology;

pub(super) const NAME: &str = "turnout";

/// Above the filter's own limit, so that a caller gets the filter's refusal and not Envoy's.
const BODY_BUFFER_BYTES: u64 = 2 * Limits::REQUEST_BYTES as u64;

pub(super) fn table<'a>(topology: &Topology, clusters: impl Iterator<Item = &'a str>) -> RouteConfiguration {
    let route = |headers: Vec<HeaderMatcher>, mut action: RouteAction| {
        (action.timeout, action.idle_timeout) = (duration(Duration::ZERO), duration(topology.patience));
        message!(Route {
            // The filter reads the name to learn which snapshot this worker can serve.
            name: topology.revision.to_string(),
            r#match: Some(message!(RouteMatch {
                path_specifier: Some(route_match::PathSpecifier::Prefix("/".to_owned())),
                headers,
            })),
            request_body_buffer_limit: Some(message!(UInt64Value { value: BODY_BUFFER_BYTES })),
            request_headers_to_remove: vec![SCHEME_HEADER.to_owned()],
            action: Some(route::Action::Route(action)),
        })
    };
    let control = ClusterSpecifier::Cluster(CONTROL_CLUSTER.to_owned());
    // A control plane that has just died is not known to be unhealthy yet, and the next try goes to another.
    let retry = message!(RetryPolicy { retry_on: "connect-failure".to_owned(), num_retries: count(2) });
    let control = message!(RouteAction { cluster_specifier: Some(control), retry_policy: Some(retry) });
    let routes = vec![route(vec![present(CONTROL_HEADER)], control), route(Vec::new(), calls(clusters))];
    message!(RouteConfiguration {
        name: NAME.to_owned(),
        virtual_hosts: vec![message!(VirtualHost { name: NAME.to_owned(), domains: vec!["*".to_owned()], routes })],
    })
}

fn calls<'a>(clusters: impl Iterator<Item = &'a str>) -> RouteAction {
    let choose = |cluster: &str| {
        let action = typed("router.cluster_specifiers.matcher.v3.ClusterAction", json!({ "cluster": cluster }));
        json!({ "action": { "name": "cluster", "typed_config": action } })
    };
    let choices: Map<_, _> = clusters.chain([HOP_CLUSTER]).map(|name| (name.to_owned(), choose(name))).collect();
    let next =
        typed("matching.common_inputs.network.v3.FilterStateInput", json!({ "key": format!("wasm.{NEXT_CLUSTER}") }));
    let matcher = json!({ "cluster_matcher": {
        "matcher_tree": { "input": { "name": "next", "typed_config": next }, "exact_match_map": { "map": choices } },
        "on_no_match": choose(HOP_CLUSTER),
    } });
    let extension = message!(TypedExtensionConfig {
        name: "envoy.router.cluster_specifier_plugin.matcher".to_owned(),
        typed_config: Some(any("router.cluster_specifiers.matcher.v3.MatcherClusterSpecifier", matcher)),
    });
    let plugin = message!(ClusterSpecifierPlugin { extension: Some(extension) });
    let back_off = duration(Duration::from_millis(1));
    message!(RouteAction {
        cluster_specifier: Some(ClusterSpecifier::InlineClusterSpecifierPlugin(plugin)),
        // The filter sets the number of retries and the per-try timeout for each call.
        retry_policy: Some(message!(RetryPolicy {
            retry_on: "reset,connect-failure,refused-stream,retriable-headers".to_owned(),
            retriable_headers: vec![present(ADVANCE_HEADER)],
            retry_back_off: Some(message!(RetryBackOff { base_interval: back_off, max_interval: back_off })),
            refresh_cluster_on_retry: true,
        })),
        // Only the filter's own redirects get this far: it treats a provider's as a failure.
        internal_redirect_policy: Some(message!(InternalRedirectPolicy {
            max_internal_redirects: count(u32::from(u16::MAX)),
            redirect_response_codes: vec![307],
            allow_cross_scheme_redirect: true,
            response_headers_to_copy: vec![SCHEME_HEADER.to_owned()],
        })),
    })
}

fn present(header: &str) -> HeaderMatcher {
    let header_match_specifier = Some(HeaderMatchSpecifier::PresentMatch(true));
    message!(HeaderMatcher { name: header.to_owned(), header_match_specifier })
}
