//! Reads each key, and tries it on its provider's list of models, which costs no tokens.

use futures::future::join_all;
use turnout_config::Config;
use turnout_routing::{Name, Network, Provider, Secrets};

use super::{Finding, Status};
use crate::credentials::Reader;
use crate::probes::{Examined, Target, read_network};

pub(super) async fn examine(config: &Config) -> Vec<Finding> {
    let mut reader = Reader::default();
    let secrets = reader.read(config).await;
    let remedy = "provide it in the environment that runs turnout, or remove its entry";
    let mut findings: Vec<_> = reader.complaints().map(|it| Finding::warning("keys", it, remedy)).collect();

    let mut network = config.snapshot.network;
    if let Some(sensor) = &config.sensor {
        let reading = read_network(&sensor.source).await;
        findings.push(match &reading {
            Ok(network) => Finding::ok("network", network),
            Err(error) => Finding::warning("network", format!("unknown: {error:#}"), "check network.sensor"),
        });
        network = reading.ok();
    }

    let providers = config.snapshot.providers.values().filter(|it| config.connections.contains_key(&it.id));
    let examined = join_all(providers.map(|it| provider(config, it, &secrets, network))).await.into_iter().flatten();
    let (usable, examined): (Vec<bool>, Vec<Finding>) = examined.unzip();
    findings.extend(examined);
    if !usable.contains(&true) {
        findings.push(Finding::failed("providers", "none can take a call", "mend one of the above"));
    }
    findings
}

/// Each finding comes with whether calls can be served that way.
async fn provider(
    config: &Config,
    provider: &Provider,
    secrets: &Secrets,
    network: Option<Network>,
) -> Vec<(bool, Finding)> {
    let id = &provider.id;
    if !provider.serves_network(network) {
        return vec![(false, Finding::ok(id, "not contacted: it is for another network"))];
    } else if provider.by_cli {
        return vec![(true, Finding::ok(id, "not contacted: callers' own logins or the vendor's CLI serve it"))];
    }
    let with_only = |label: &Name| {
        let key = secrets.credential(id, label)?.clone();
        let credentials = [(id.clone(), [(label.clone(), key)].into())].into();
        let subject = if provider.slots.len() > 1 { format!("{id}#{label}") } else { id.to_string() };
        Some((subject, Secrets { credentials, ..Secrets::default() }))
    };
    let mut ways: Vec<_> = provider.slots.iter().filter_map(|slot| with_only(&slot.label)).collect();
    if provider.slots.is_empty() {
        ways.push((id.to_string(), Secrets::default()));
    }
    let mut findings = Vec::new();
    for (subject, secrets) in ways {
        if let Some(target) = Target::of(config, provider, &secrets, network) {
            let finding = judge(&subject, id, target.examine().await);
            findings.push((finding.status != Status::Failed, finding));
        }
    }
    findings
}

fn judge(subject: &str, id: &str, Examined { status, ms, unlisted }: Examined) -> Finding {
    match (status, unlisted) {
        (0, Err(error)) => Finding::failed(
            subject,
            format!("it cannot be reached: {}", error.root_cause()),
            format!("start the server, or check base_url, proxy and ca_file under providers.{id}"),
        ),
        (401 | 403, _) => Finding::failed(
            subject,
            format!("it refuses the key, with status {status}"),
            format!("replace the key, or check auth_header under providers.{id}"),
        ),
        (200..300, Ok(unlisted)) if unlisted.is_empty() => Finding::ok(subject, format!("it answers, in {ms:.0} ms")),
        (200..300, Ok(unlisted)) => Finding::warning(
            subject,
            format!("it does not list {}", Vec::from_iter(unlisted).join(", ")),
            format!("name models that the account has, under providers.{id}.models"),
        ),
        _ => Finding::warning(
            subject,
            format!("its list of models answers with status {status}, so nothing is confirmed"),
            format!("check that providers.{id}.base_url ends where /models begins, often in /v1"),
        ),
    }
}
