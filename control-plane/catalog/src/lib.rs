//! Public facts and scores of models, and the pools that they rank. Nothing here does I/O or reads a clock.

mod calibration;
mod catalog;
mod deployment;
mod fit;
mod import;
mod impute;
mod name;
mod rank;
mod rating;
mod source;

pub use catalog::{Catalog, Edition, Listing};
pub use deployment::{Deployment, Figure, Index, Origin};
pub use fit::{Fit, Observations, Probes, Traffic};
pub use import::{Import, import, model_list};
pub use rank::Ranker;
pub use rating::{Match, Rating, Ratings};
pub use source::{Dimension, Signal, Signals, Source};
