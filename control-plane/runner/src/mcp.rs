//! `turnout mcp`: five tools, on standard input and output.

mod arguments;
mod jobs;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::signal::unix::{SignalKind, signal};
use turnout_dispatch::{Platform, Query};

pub(crate) use self::arguments::Order;
use self::arguments::{AnyJob, Lanes, OneJob};
use self::jobs::Jobs;
use crate::Relay;
use crate::job::{Job, State};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(30);

/// Serves until the client leaves or a signal comes. When it returns, no lane is left running.
pub fn serve(relay: Box<dyn Relay>, router: Vec<SocketAddr>, store: PathBuf) -> BoxFuture<'static, io::Result<()>> {
    Box::pin(async move {
        let jobs = Arc::new(Jobs::open(relay, router, &store)?);
        let mut signals = Vec::new();
        for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
            let mut signal = signal(kind)?;
            signals.push(Box::pin(async move { signal.recv().await }));
        }
        let session = async {
            let service = Server(jobs.clone()).serve(rmcp::transport::stdio()).await.map_err(io::Error::other)?;
            service.waiting().await.map(drop).map_err(io::Error::other)
        };
        let ended = tokio::select! {
            ended = session => ended,
            _ = futures::future::select_all(signals) => Ok(()),
        };
        jobs.close().await;
        ended
    })
}

struct Server(Arc<Jobs>);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("turnout", env!("CARGO_PKG_VERSION")))
            .with_instructions("To hand a self-contained task to another agent or model, call dispatch.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |name: &'static str, description: &'static str, read_only: bool| {
            Tool::new(name, description, Map::new()).annotate(ToolAnnotations::new().read_only(read_only))
        };
        let dispatch = "Hand a self-contained task to the first available lane, and get its answer. Name the files \
            that it needs, and check what it says. A lane that outlasts the wait gives a jobId to poll. Without an \
            answer, follow the reply's last paragraph.";
        let status = "Look at a job, or list the latest. While its state is running, keep polling: walk-verdict \
            (keep-running, no-idle-stop or unavailable) alone says how the walk sees it, and the other fields are \
            diagnostics. Polling changes nothing.";
        Ok(ListToolsResult::with_all_items(vec![
            tool("dispatch", dispatch, false).with_input_schema::<Order>(),
            tool("dispatch_status", status, true).with_input_schema::<AnyJob>(),
            tool("dispatch_result", "Get a job's answer.", true).with_input_schema::<OneJob>(),
            tool("dispatch_cancel", "Stop a job and all its processes.", false).with_input_schema::<OneJob>(),
            tool("dispatch_lanes", "Show the ladder, to choose a lane yourself.", true).with_input_schema::<Lanes>(),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (jobs, given) = (&self.0, Value::Object(request.arguments.unwrap_or_default()));
        let reply = match &*request.name {
            "dispatch" => async { self.dispatch(parse(given)?, &context).await }.await,
            "dispatch_status" => parse(given).and_then(|AnyJob { job_id }| match job_id {
                Some(id) => jobs.find(&id).map(|job| job.status()),
                None => Ok(jobs.list()),
            }),
            "dispatch_result" => parse(given).and_then(|OneJob { job_id }| outcome(&jobs.with_answer(&job_id)?)),
            "dispatch_cancel" => async { Ok(jobs.cancel(&parse::<OneJob>(given)?.job_id).await?.status()) }.await,
            "dispatch_lanes" => async { self.lanes(parse(given)?).await }.await,
            name => return Err(ErrorData::invalid_params(format!("there is no tool {name:?}"), None)),
        };
        Ok(CallToolResponse::from(match reply {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }))
    }
}

impl Server {
    async fn dispatch(&self, order: Order, context: &RequestContext<RoleServer>) -> Result<String, String> {
        let (began, asked_ms) = (tokio::time::Instant::now(), order.wait_ms);
        let (mut handle, most_ms) = self.0.start(order).await?;
        let until = began + Duration::from_millis(asked_ms.unwrap_or(most_ms).min(most_ms));
        let progress = async {
            loop {
                tokio::time::sleep(PROGRESS_INTERVAL).await;
                if let Some(token) = context.meta.get_progress_token() {
                    let seconds = began.elapsed().as_secs_f64();
                    let _ = context.peer.notify_progress(ProgressNotificationParam::new(token, seconds)).await;
                }
            }
        };
        let stop = handle.stop.clone();
        tokio::select! {
            _ = tokio::time::timeout_at(until, handle.ended()) => {}
            // A caller that has withdrawn its request will never learn the job's id.
            () = context.ct.cancelled() => stop.cancel(),
            () = progress => {}
        }
        let mut job = handle.job.borrow().clone();
        if let Some(asked) = asked_ms.filter(|asked| *asked > most_ms) {
            job.notes.push(format!("waitMs {asked} was clamped to {most_ms}, which is mcp.max_wait_ms"));
        }
        outcome(&job)
    }

    async fn lanes(&self, Lanes { tier }: Lanes) -> Result<String, String> {
        let view = self.0.ladder(Query { tier, ..Query::default() }, ".".as_ref()).await?;
        Ok(view.survey(Platform::Posix))
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, String> {
    serde_json::from_value(arguments).map_err(|error| format!("the arguments are not valid: {error}"))
}

fn outcome(job: &Job) -> Result<String, String> {
    if matches!(job.state, State::Running | State::Completed) { Ok(job.result()) } else { Err(job.result()) }
}
