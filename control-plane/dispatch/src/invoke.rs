//! A lane's command, and how its placeholders are filled.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Platform;

pub const TASK: &str = "{task}";
pub const SPEC: &str = "{spec}";
pub const CONTEXT_WINDOW: &str = "{contextWindow}";

/// Linux takes at most 128 KiB in one argument.
const LONGEST_TASK: usize = 120 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Invoke {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, EnvValue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum EnvValue {
    Set(String),
    /// The value of a variable where the command runs, so that a key need not be in the configuration.
    Copy {
        from: String,
    },
    Unset,
}

/// Whether a task can be one argument of a command.
pub fn check_task(task: &str) -> Result<(), String> {
    if task.trim().is_empty() {
        Err("the task is empty".to_owned())
    } else if task.contains('\0') {
        Err("the task holds a NUL character, which no command can take".to_owned())
    } else if task.len() > LONGEST_TASK {
        Err(format!("a command takes a task of at most {LONGEST_TASK} bytes; put the rest in a file, and name it"))
    } else {
        Ok(())
    }
}

impl Invoke {
    /// Without a known window, whatever would have carried it is left out: a guess is worse than no number.
    pub(crate) fn for_spec(&self, spec: &str, window: Option<u64>) -> Self {
        let fill = |text: &str| match window {
            None if text.contains(CONTEXT_WINDOW) => None,
            _ => Some(text.replace(CONTEXT_WINDOW, &window.unwrap_or_default().to_string()).replace(SPEC, spec)),
        };
        let env = self.env.iter().filter_map(|(name, value)| match value {
            EnvValue::Set(text) => Some((name.clone(), EnvValue::Set(fill(text)?))),
            _ => Some((name.clone(), value.clone())),
        });
        let mut args: Vec<String> = Vec::new();
        for arg in &self.args {
            match fill(arg) {
                Some(filled) => args.push(filled),
                None if arg.starts_with('-') => {}
                None => drop(args.pop_if(|flag| flag.starts_with('-') && !flag.contains(TASK))),
            }
        }
        Self { command: self.command.clone(), args, env: env.collect() }
    }

    /// In PowerShell, a bare `agy` may be a function that opens the IDE.
    pub(crate) fn on(mut self, platform: Platform) -> Self {
        if platform == Platform::Windows && self.command.eq_ignore_ascii_case("agy") {
            self.command.push_str(".exe");
        }
        self
    }

    /// The task is filled in last and once, so nothing in it is taken for a placeholder.
    ///
    /// One that could be read as a flag or a subcommand goes behind `--` where that is known to work. Elsewhere it
    /// gains a leading space, which every parser leaves alone and which shifts no other argument.
    pub fn with_task(&self, task: &str) -> Self {
        let options_end = self.args.iter().position(|arg| arg == "--").unwrap_or(usize::MAX);
        let agent = matches!(self.program(), "claude" | "codex");
        // These two have subcommands, and read `-` as standard input, on either side of `--`.
        let reserved = agent && task.chars().all(|c| c.is_ascii_lowercase() || c == '-') && !task.starts_with("--");
        let dashed = task.starts_with('-');
        if dashed && !reserved && agent && options_end == usize::MAX && self.takes_task_as_operand() {
            let others = self.args.iter().filter(|arg| *arg != TASK).cloned();
            return Self { args: others.chain(["--".to_owned(), task.to_owned()]).collect(), ..self.clone() };
        }
        let fill = |(index, arg): (usize, &String)| {
            let exposed = arg.starts_with(TASK) && (reserved || (dashed && index < options_end));
            [if exposed { " " } else { "" }, &arg.replace(TASK, task)].concat()
        };
        Self { args: self.args.iter().enumerate().map(fill).collect(), ..self.clone() }
    }

    fn program(&self) -> &str {
        let file = self.command.rsplit(['/', '\\']).next().unwrap_or_default();
        file.split('.').next().unwrap_or_default()
    }

    fn takes_task_as_operand(&self) -> bool {
        let takes_no_value =
            |arg: &str| !arg.starts_with('-') || (self.program() == "claude" && matches!(arg, "-p" | "--print"));
        self.args.iter().filter(|arg| arg.contains(TASK)).count() == 1
            && self.args.windows(2).any(|pair| pair[1] == TASK && takes_no_value(&pair[0]))
    }
}
