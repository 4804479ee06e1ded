//! The tools' arguments. The doc comments on their fields are what an agent reads.

use std::num::NonZeroU32;
use std::path::PathBuf;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Map, Value};
use turnout_dispatch::{Mode, Query};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Order {
    /// All that the lane needs to know. It sees nothing of your conversation.
    pub task: String,
    /// agent (the default) runs the lane's own harness, with its tools. answer makes one direct call, which is faster, for a task that needs no file or command.
    #[serde(default)]
    #[schemars(with = "String", extend("enum" = ["agent", "answer"], "default" = "agent"))]
    pub mode: Option<Mode>,
    /// Which ladder to walk, such as low, medium, high or xhigh.
    pub tier: Option<String>,
    /// Run only this lane, even if it is cooling down.
    pub lane: Option<String>,
    /// Run only this model: pool/NAME or PROVIDER/MODEL. Not with lane.
    pub model: Option<String>,
    /// Answer mode: a system prompt.
    pub system: Option<String>,
    /// Answer mode: the JSON Schema of an object. The answer is then that object, as JSON.
    pub schema: Option<Map<String, Value>>,
    /// Answer mode: the longest answer, 4096 tokens by default.
    pub max_tokens: Option<NonZeroU32>,
    /// The folder to run in. By default, the MCP server's own.
    pub cwd: Option<PathBuf>,
    /// The paths that the lane will change, to be watched for signs of work. By default, cwd.
    #[serde(default)]
    pub scope: Vec<PathBuf>,
    /// How long to wait for the answer before returning a jobId. The server has a maximum, which is the default.
    pub wait_ms: Option<u64>,
    /// When to stop the whole job: after 30 minutes by default.
    pub timeout_ms: Option<NonZeroU32>,
}

impl Order {
    /// The task is not in it: that stays on this machine until a lane takes it.
    pub fn query(&self) -> Query {
        let (tier, lane, model) = (self.tier.clone(), self.lane.clone(), self.model.clone());
        Query { tier, lane, model, mode: self.mode, ..Query::default() }
    }

    pub fn has_answer_options(&self) -> bool {
        self.system.is_some() || self.schema.is_some() || self.max_tokens.is_some()
    }

    pub fn check(&self) -> Result<(), String> {
        if self.task.trim().is_empty() {
            Err("the task is empty".to_owned())
        } else if self.has_answer_options() && self.mode != Some(Mode::Answer) {
            Err(r#"system, schema and maxTokens need mode: "answer""#.to_owned())
        } else if self.schema.as_ref().is_some_and(|schema| schema.get("type").is_none_or(|it| it != "object")) {
            Err(r#"the schema must have type: "object""#.to_owned())
        } else {
            self.query().check()
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AnyJob {
    /// Leave it out to list the 20 latest jobs.
    pub job_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OneJob {
    /// As dispatch gave it.
    pub job_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lanes {
    /// By default, the tier that dispatch would use.
    pub tier: Option<String>,
}
