//! Each question as a request to a server.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::Key;
use crate::query::Question;
use crate::query::checkpoints::ListCheckpoints;
use crate::query::events::{ListEvents, VpaHistory};
use crate::query::findings::ListFindings;
use crate::query::machines::{ListMachines, ListNodeGroups, PodMachine};
use crate::query::overlaps::ListOverlaps;
use crate::query::parameters::{SizingQuery, WhichKind, Within};
use crate::query::plan::ListPlans;
use crate::query::pods::{GetPod, PodVpa};
use crate::query::recommendations::Recommendations;
use crate::query::status::GetStatus;
use crate::query::timeline::VpaTimeline;
use crate::query::vpas::{GetVpa, ListVpas, VpaPods};
use crate::query::workloads::{GetWorkload, ListWorkloads};
use crate::source::cluster::segment;

pub trait Request: Question<Answer: DeserializeOwned> {
    /// Whether it is about one state, and so takes `--at`.
    const IS_ABOUT_STATE: bool = true;

    fn uri(&self) -> Uri;

    /// For the pages after the first, which need not repeat what that has said of the whole list.
    fn later_uri(&self) -> Uri {
        self.uri()
    }
}

pub struct Uri(pub String);

impl Uri {
    pub fn with(self, parameters: impl Serialize) -> Self {
        match serde_urlencoded::to_string(parameters).unwrap_or_default() {
            none if none.is_empty() => self,
            query => Self(format!("{}{}{query}", self.0, if self.0.contains('?') { '&' } else { '?' })),
        }
    }
}

fn list(collection: &str, question: &impl Question) -> Uri {
    Uri(format!("/v1/{collection}")).with(Within { namespace: question.namespace().map(str::to_owned) })
}

fn named(collection: &str, namespace: &str, name: &str, part: &str) -> Uri {
    Uri(format!("/v1/namespaces/{}/{collection}/{}{part}", segment(namespace), segment(name)))
}

fn of_pod(pod: &Key, part: &str) -> Uri {
    named("pods", &pod.namespace, &pod.name, part)
}

fn of_vpa(vpa: &Key, part: &str) -> Uri {
    named("vpas", &vpa.namespace, &vpa.name, part).with(WhichKind::of(&vpa.kind))
}

impl Request for GetStatus {
    const IS_ABOUT_STATE: bool = false;

    fn uri(&self) -> Uri {
        list("status", self)
    }
}

impl Request for GetPod {
    fn uri(&self) -> Uri {
        of_pod(&self.pod, "").with(self.wanted)
    }
}

impl Request for PodVpa {
    fn uri(&self) -> Uri {
        of_pod(&self.pod, "/vpa")
    }
}

impl Request for PodMachine {
    fn uri(&self) -> Uri {
        of_pod(&self.pod, "/machine")
    }
}

impl Request for ListVpas {
    fn uri(&self) -> Uri {
        list("vpas", self).with(&self.query).with(self.which).with(self.wanted)
    }
}

impl Request for GetVpa {
    fn uri(&self) -> Uri {
        of_vpa(&self.vpa, "").with(self.wanted)
    }
}

impl Request for VpaPods {
    fn uri(&self) -> Uri {
        of_vpa(&self.vpa, "/pods")
    }
}

impl Request for ListCheckpoints {
    fn uri(&self) -> Uri {
        list("checkpoints", self).with(&self.query)
    }
}

impl Request for ListWorkloads {
    fn uri(&self) -> Uri {
        list("workloads", self).with(self.query)
    }

    fn later_uri(&self) -> Uri {
        list("workloads", self).with(SizingQuery { totals: Some(false), ..self.query })
    }
}

impl Request for GetWorkload {
    fn uri(&self) -> Uri {
        named("workloads", &self.namespace, &self.name, "").with(&self.kind)
    }
}

impl Request for VpaHistory {
    const IS_ABOUT_STATE: bool = false;

    fn uri(&self) -> Uri {
        of_vpa(&self.vpa, "/history").with(&self.query).with(&self.changes).with(self.period)
    }
}

impl Request for VpaTimeline {
    const IS_ABOUT_STATE: bool = false;

    fn uri(&self) -> Uri {
        of_vpa(&self.vpa, "/timeline").with(self.period)
    }
}

impl Request for Recommendations {
    const IS_ABOUT_STATE: bool = false;

    fn uri(&self) -> Uri {
        of_vpa(&self.vpa, "/recommendations").with(self.period)
    }
}

impl Request for ListEvents {
    const IS_ABOUT_STATE: bool = false;

    fn uri(&self) -> Uri {
        list("events", self).with(&self.query).with(&self.changes).with(self.period)
    }
}

impl Request for ListFindings {
    fn uri(&self) -> Uri {
        list("findings", self).with(self.query).with(&self.which)
    }
}

impl Request for ListPlans {
    fn uri(&self) -> Uri {
        list("plan", self).with(&self.query)
    }
}

impl Request for ListOverlaps {
    fn uri(&self) -> Uri {
        list("overlaps", self)
    }
}

impl Request for ListMachines {
    fn uri(&self) -> Uri {
        list("machines", self).with(&self.query)
    }
}

impl Request for ListNodeGroups {
    fn uri(&self) -> Uri {
        list("node-groups", self).with(&self.query)
    }
}
