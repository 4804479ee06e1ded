//! The gRPC service for ops tooling, with reflection and health.

mod messages;

use std::sync::Arc;

use anyhow::Result;
use futures::stream::{self, BoxStream};
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use tonic_health::ServingStatus;
use turnout_editor::{Change, Edit, Shown};
use turnout_ledger::Role;
use turnout_proto::ops as pb;
use turnout_proto::ops::ops_server::{Ops, OpsServer, SERVICE_NAME};
use turnout_proto::ops::validate_request::Draft;
use turnout_routing::explain;

use self::messages::{edit, lines, refusal};
use crate::accounts::Operator;
use crate::control::Control;
use crate::editing::{LONGEST_WAIT, Rollout, blocking};
use crate::watched::Watched;

/// Reflection and health tell nothing about the configuration, so they need no token.
pub fn add_services(routes: Routes, control: &Arc<Control>) -> Result<Routes> {
    let reflection = || {
        let sets = [pb::DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET];
        sets.into_iter().fold(tonic_reflection::server::Builder::configure(), |all, set| {
            all.register_encoded_file_descriptor_set(set)
        })
    };
    let (reporter, health) = tonic_health::server::health_reporter();
    tokio::spawn(async move { reporter.set_service_status(SERVICE_NAME, ServingStatus::Serving).await });
    Ok(routes
        .add_service(OpsServer::new(Service(control.clone())).max_decoding_message_size(crate::api::MAX_CONFIG_BYTES))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?))
}

#[derive(Clone)]
struct Service(Arc<Control>);

type Answer<T> = Result<Response<T>, Status>;

fn token<T>(request: &Request<T>) -> String {
    let header = request.metadata().get("authorization").and_then(|value| value.to_str().ok());
    header.and_then(crate::api::bearer).unwrap_or_default().to_owned()
}

impl Service {
    fn operator(&self, token: &str, role: Role) -> Result<Operator, Status> {
        let needs = || {
            format!("this needs an operator token with the role {}, as \"authorization: Bearer TOKEN\"", role.name())
        };
        match self.0.accounts.tokens.operator(token) {
            Some(operator) if operator.role >= role => Ok(operator),
            Some(_) => Err(Status::permission_denied(needs())),
            None => Err(Status::unauthenticated(needs())),
        }
    }

    fn admit<T>(&self, request: Request<T>, role: Role) -> Result<(Operator, T), Status> {
        Ok((self.operator(&token(&request), role)?, request.into_inner()))
    }

    async fn save(&self, operator: &Operator, edit: Edit, wait: bool) -> Answer<pb::Saved> {
        let saved = self.0.editing.save(operator, edit).await.map_err(refusal)?;
        Ok(Response::new(pb::Saved {
            version: saved.after.id().to_owned(),
            previous_version: saved.before.id().to_owned(),
            warnings: lines(&saved.after.config.warnings),
            changes: saved.changes,
            status: Some(self.status(wait).await?),
        }))
    }

    async fn status(&self, wait: bool) -> Result<pb::Status, Status> {
        let rollout = self.0.rollout_after(wait).await;
        if wait && !rollout.is_served() {
            let (version, seconds) = (&rollout.version, LONGEST_WAIT.as_secs());
            let message =
                format!("{version} is saved, and after {seconds} s it is not served by every Envoy; see GetStatus");
            return Err(Status::deadline_exceeded(message));
        }
        Ok(rollout.into())
    }
}

#[tonic::async_trait]
impl Ops for Service {
    type WatchStream = BoxStream<'static, Result<pb::Status, Status>>;

    async fn get(&self, request: Request<pb::GetRequest>) -> Answer<pb::Configuration> {
        self.admit(request, Role::Read)?;
        let loaded = self.0.loaded.current();
        let describe = self.0.editing.with(move |editor| {
            let files = Shown::of(&loaded.files).files;
            pb::Configuration {
                version: loaded.config.snapshot.version.to_string(),
                routing: files.routing,
                fallback: files.fallback,
                warnings: lines(&loaded.config.warnings),
                read_only: editor.read_only().map(|error| error.to_string()).unwrap_or_default(),
            }
        });
        Ok(Response::new(describe.await))
    }

    async fn validate(&self, request: Request<pb::ValidateRequest>) -> Answer<pb::Validation> {
        let (operator, request) = self.admit(request, Role::Read)?;
        let change = match request.draft {
            Some(Draft::Files(files)) => messages::push(Some(files))?,
            Some(Draft::Patch(patch)) => messages::patch(Some(patch))?,
            None => return Err(Status::invalid_argument("give files or patch")),
        };
        let draft = self.0.editing.draft(&operator, change.into()).await.map_err(refusal)?;
        let describe = blocking(move || pb::Validation {
            version: draft.after.id().to_owned(),
            base_version: draft.before.id().to_owned(),
            warnings: lines(&draft.after.config.warnings),
            diff: draft.diff(),
            changes: draft.changes,
            admin_only: draft.admin_only,
        });
        Ok(Response::new(describe.await))
    }

    async fn push(&self, request: Request<pb::PushRequest>) -> Answer<pb::Saved> {
        let (operator, pb::PushRequest { files, base_version, note, wait }) = self.admit(request, Role::Write)?;
        self.save(&operator, edit(messages::push(files)?, base_version, note), wait).await
    }

    async fn patch(&self, request: Request<pb::PatchRequest>) -> Answer<pb::Saved> {
        let (operator, pb::PatchRequest { patch, base_version, note, wait }) = self.admit(request, Role::Write)?;
        self.save(&operator, edit(messages::patch(patch)?, base_version, note), wait).await
    }

    async fn rollback(&self, request: Request<pb::RollbackRequest>) -> Answer<pb::Saved> {
        let (operator, pb::RollbackRequest { version, base_version, note, wait }) = self.admit(request, Role::Write)?;
        let change = Change::Rollback(Some(version).filter(|version| !version.is_empty()));
        self.save(&operator, edit(change, base_version, note), wait).await
    }

    async fn drain(&self, request: Request<pb::DrainRequest>) -> Answer<pb::Saved> {
        let (operator, pb::DrainRequest { provider, undo, note, wait }) = self.admit(request, Role::Write)?;
        if !self.0.loaded.current().config.snapshot.providers.contains_key(&*provider) {
            return Err(Status::not_found(format!("there is no provider {provider:.128?}")));
        }
        let patch = Edit::patch(turnout_editor::drain(&provider, !undo));
        self.save(&operator, Edit { note, ..patch }, wait).await
    }

    async fn get_history(&self, request: Request<pb::GetRequest>) -> Answer<pb::History> {
        self.admit(request, Role::Read)?;
        let entries = self.0.editing.with(|editor| editor.history()).await.map_err(refusal)?;
        Ok(Response::new(pb::History { entries: entries.into_iter().map(messages::entry).collect() }))
    }

    async fn get_status(&self, request: Request<pb::GetRequest>) -> Answer<pb::Status> {
        self.admit(request, Role::Read)?;
        self.status(false).await.map(Response::new)
    }

    async fn watch(&self, request: Request<pb::GetRequest>) -> Answer<Self::WatchStream> {
        let token = token(&request);
        self.operator(&token, Role::Read)?;
        let start = (self.clone(), token, None::<Rollout>);
        // The token is checked for each message, so a revocation ends the stream.
        let changes = stream::try_unfold(start, |(service, token, last)| async move {
            let next = service.0.rollout_when(|rollout| Some(rollout) != last.as_ref()).await;
            service.operator(&token, Role::Read)?;
            Ok(Some((next.clone().into(), (service, token, Some(next)))))
        });
        Ok(Response::new(Box::pin(changes)))
    }

    async fn wait(&self, request: Request<pb::WaitRequest>) -> Answer<pb::Status> {
        let (_, pb::WaitRequest { version }) = self.admit(request, Role::Read)?;
        let status = self.status(true).await?;
        if !version.is_empty() && version != status.version {
            return Err(Status::aborted(format!("the version that is served is {}", status.version)));
        }
        Ok(Response::new(status))
    }

    async fn resolve(&self, request: Request<pb::ResolveRequest>) -> Answer<pb::Resolution> {
        let question = messages::question(self.admit(request, Role::Read)?.1)?;
        let config = self.0.plans.current().config.clone();
        let answer =
            explain(&config.snapshot, &self.0.live_for(&config), &question).map_err(Status::invalid_argument)?;
        Ok(Response::new(messages::resolution(answer)))
    }
}
