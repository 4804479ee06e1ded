//! Ladders of lanes: which one is next, and the command that runs it. Nothing here runs a command or reads a clock.

mod cooldown;
mod host;
mod invoke;
mod ladder;
mod lane;
mod shell;
mod view;

pub use cooldown::{Change, Clear, Cooldowns, Outcome};
pub use host::{Host, Platform};
pub use invoke::{CONTEXT_WINDOW, EnvValue, Invoke, SPEC, TASK, check_task};
pub use ladder::{Dispatch, Rung, Settings, Target};
pub use lane::{Kind, Lane, LaneState, SpecFacts, WindowSource};
pub use view::{Mode, Query, Routing, View};
