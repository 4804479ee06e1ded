//! Trains the structural signal, and measures it and a judge against labelled cases.

mod case;
mod fit;
mod gain;
mod policies;
mod statistics;
mod tiers;
mod train;

pub use case::{Case, Label};
pub use gain::{Gains, SourceGain};
pub use policies::{Heard, JudgeFigures, Policy, Trial};
pub use statistics::{Estimate, Percentiles};
pub use tiers::{Point, TierFigures, Tiers};
pub use train::{cross_validate, leave_sources_out, train};
