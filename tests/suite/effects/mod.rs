//! What VPA did to the pods: the findings on that, the timeline, and the true numbers.
//!
//! Each reason is raised, cleared by its own fix, and not raised by its innocent look-alikes.

mod admission;
mod capped;
mod cluster;
mod components;
mod deleted;
mod fit;
mod flapping;
mod incident;
mod inputs;
mod loops;
mod numbers;
mod out_of_memory;
mod outages;
mod recommender;
mod recordings;
mod replacements;
mod scenes;
mod signal;
pub mod stage;
mod timeline;
mod updater;

use serde_json::{Value, json};

use crate::findings::says;
use crate::support::each;
use crate::support::objects::{Edit, object};
use stage::*;
