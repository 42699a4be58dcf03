//! What VPA did to the pods: the findings on that, the timeline, and the true numbers.
//!
//! Each reason is raised, cleared by its own fix, and not raised by its innocent look-alikes.

mod admission;
mod capped;
mod cluster;
mod deleted;
mod fit;
mod flapping;
mod incident;
mod loops;
mod numbers;
mod outages;
mod recommender;
mod recordings;
pub mod stage;
mod timeline;
mod updater;

use serde_json::{Value, json};

use crate::findings::says;
use crate::support::each;
use crate::support::objects::{Edit, object};
use stage::*;
