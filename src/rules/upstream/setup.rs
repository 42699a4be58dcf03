//! The settings under which VPA works in one namespace, and why a component does nothing there.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::installation::{Basis, Ignored, Installation, Installed, LeaseState};
use crate::model::{Flag, Labels, Lease, Quantity, Resource, Role, Time, Webhook, go_bool, go_duration};

/// The one label of a namespace that is known without reading it.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Why a component does nothing in a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idle {
    Down(Role),
    Ignores(Role),
    OutOfScope,
    LeaseLapsed(Time),
    NoLease,
}

impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let skips = "the updater skips every pass, since the admission controller's Lease";
        match self {
            Self::Down(role) => write!(f, "VPA's {role} has no ready replica"),
            Self::Ignores(role) => write!(f, "the flags of VPA's {role} leave this namespace out"),
            Self::OutOfScope => f.write_str("the selectors of VPA's MutatingWebhookConfiguration leave these pods out"),
            Self::LeaseLapsed(renewed) => write!(f, "{skips} was last renewed at {}", renewed.in_seconds()),
            Self::NoLease => write!(f, "{skips} does not exist"),
        }
    }
}

pub struct Setup<'a> {
    installation: &'a Installation,
    namespace: &'a str,
    updater: Result<Option<&'a Installed>, Ignored>,
    admission: Result<Option<&'a Installed>, Ignored>,
    pub min_replicas: i64,
    pub tolerance: f64,
    pub interval: Duration,
    /// A pod within the bounds is updated once it is `lifetime` old and this far from the target.
    pub threshold: f64,
    pub lifetime: Duration,
    pub quick_oom: Duration,
    pub resizes_beyond_tolerance: bool,
}

impl<'a> Setup<'a> {
    pub fn of(installation: &'a Installation, namespace: &'a str) -> Self {
        let [updater, admission] = [Role::Updater, Role::AdmissionController]
            .map(|role| installation.serving(installation.in_role(role), namespace));
        let text = |flag: Flag| installation.setting(updater.ok().flatten(), flag).0;
        let duration = |flag: Flag| go_duration(text(flag)).unwrap_or_default();
        Self {
            installation,
            namespace,
            updater,
            admission,
            min_replicas: number(text(Flag::MinReplicas)),
            tolerance: number(text(Flag::EvictionTolerance)),
            interval: duration(Flag::UpdaterInterval),
            threshold: number(text(Flag::PodUpdateThreshold)),
            lifetime: duration(Flag::InRecommendationBoundsEvictionLifetimeThreshold),
            quick_oom: duration(Flag::EvictAfterOomThreshold),
            resizes_beyond_tolerance: go_bool(text(Flag::InPlaceSkipDisruptionBudget)) == Some(true),
        }
    }

    /// The component that has the namespace's VPAs, if it was found. `recommender` is the one that a VPA names.
    pub fn component(&self, role: Role, recommender: Option<&str>) -> Result<Option<&'a Installed>, Ignored> {
        match role {
            Role::Recommender => self.installation.recommender(recommender, self.namespace),
            Role::Updater => self.updater,
            Role::AdmissionController => self.admission,
        }
    }

    /// The recommender of this name, or the default one, if it was found and has the namespace's VPAs.
    pub fn recommender(&self, name: Option<&str>) -> Option<&'a Installed> {
        self.component(Role::Recommender, name).ok().flatten()
    }

    /// How many pods a second the updater may evict in all namespaces together, if that is limited.
    pub fn eviction_rate_limit(&self) -> Option<f64> {
        Some(number::<f64>(self.setting(Role::Updater, Flag::EvictionRateLimit).0)).filter(|rate| *rate > 0.0)
    }

    pub fn setting(&self, role: Role, flag: Flag) -> (&str, Basis) {
        let component = if role == Role::Updater { self.updater } else { self.admission };
        self.installation.setting(component.ok().flatten(), flag)
    }

    /// Where the gates are unknown, one that a VPA needs counts as on: the webhook refuses the VPA otherwise.
    pub fn has_gate(&self, role: Role, gate: &str) -> bool {
        let (gates, basis) = self.setting(role, Flag::FeatureGates);
        let value =
            |wanted: &str| gates.rsplit(',').find_map(|pair| go_bool(pair.strip_prefix(wanted)?.strip_prefix('=')?));
        value(gate).or_else(|| value("AllAlpha")).unwrap_or(basis == Basis::Assumed)
    }

    /// The most CPU that a startup boost may give, in millicores.
    pub fn max_boost(&self) -> Option<u64> {
        let cores = Quantity(self.setting(Role::AdmissionController, Flag::MaxAllowedCpuBoost).0.into()).value();
        cores.filter(|cores| *cores > 0.0).map(|cores| Resource::Cpu.in_units(cores))
    }

    pub fn updater_idle(&self, now: Time) -> Option<Idle> {
        let updater = match self.updater {
            Err(Ignored) => return Some(Idle::Ignores(Role::Updater)),
            Ok(updater) => updater?,
        };
        let text = |flag: Flag| self.setting(Role::Updater, flag).0;
        let checks_lease = go_bool(text(Flag::UseAdmissionControllerStatus)) == Some(true);
        let timeout = go_duration(text(Flag::AdmissionControllerStatusLeaseTimeout)).unwrap_or_default();
        let is_watched = text(Flag::AdmissionControllerStatusLeaseName) == Lease::NAME;
        match if is_watched { updater.lease } else { LeaseState::Unknown } {
            _ if updater.is_up == Some(false) => Some(Idle::Down(Role::Updater)),
            _ if !checks_lease => None,
            LeaseState::Lapsed(renewed) if now.since(renewed) > timeout => Some(Idle::LeaseLapsed(renewed)),
            LeaseState::Missing => Some(Idle::NoLease),
            LeaseState::Unknown => self.admission_down(),
            LeaseState::Held | LeaseState::Lapsed(_) => None,
        }
    }

    fn admission_down(&self) -> Option<Idle> {
        self.admission.ok()?.filter(|it| it.is_up == Some(false)).map(|_| Idle::Down(Role::AdmissionController))
    }

    /// Why the webhook would leave a pod with these labels as it is.
    pub fn webhook_idle(&self, labels: &Labels) -> Option<Idle> {
        let webhooks = &self.installation.webhooks;
        if self.admission.is_err() {
            Some(Idle::Ignores(Role::AdmissionController))
        } else if !webhooks.is_empty() && !webhooks.iter().any(|webhook| covers(webhook, self.namespace, labels)) {
            Some(Idle::OutOfScope)
        } else {
            self.admission_down()
        }
    }

    /// Whether the webhook sizes such pods only if their namespace has some label, which cannot be seen.
    pub fn needs_namespace_label(&self, pod_labels: &Labels) -> bool {
        let is_opt_in = |webhook: &Webhook| {
            webhook.namespace_selector.0.iter().any(|term| term.key != NAME_LABEL && !term.holds(&Labels::default()))
        };
        let covering = self.installation.webhooks.iter().filter(|webhook| covers(webhook, self.namespace, pod_labels));
        covering.map(is_opt_in).reduce(|a, b| a && b).unwrap_or(false)
    }

    pub fn recommender_idle(&self, name: Option<&str>) -> Option<Idle> {
        match self.installation.recommender(name, self.namespace) {
            Err(Ignored) => Some(Idle::Ignores(Role::Recommender)),
            Ok(found) => found.filter(|it| it.is_up == Some(false)).map(|_| Idle::Down(Role::Recommender)),
        }
    }

    /// Whether an amount is the least that a recommender gives a pod, shared among so many containers.
    pub fn is_floor(&self, recommender: Option<&str>, resource: Resource, units: u64, containers: usize) -> bool {
        let (flag, unit) = match resource {
            Resource::Cpu => (Flag::PodRecommendationMinCpuMillicores, 1.0),
            Resource::Memory => (Flag::PodRecommendationMinMemoryMb, 1_048_576.0),
        };
        let found = self.recommender(recommender);
        let share = number::<f64>(self.installation.setting(found, flag).0) * unit / containers as f64;
        // The recommender rounds the share down.
        (units as f64 - share).abs() < 1.0
    }

    /// What a forecast rests on that was neither read nor given, each as a sentence.
    pub fn assumptions(&self) -> Vec<String> {
        let deciding =
            [Flag::MinReplicas, Flag::EvictionTolerance, Flag::InRecommendationBoundsEvictionLifetimeThreshold];
        let assumed = deciding.into_iter().filter_map(|flag| {
            let (value, basis) = self.setting(Role::Updater, flag);
            (basis == Basis::Assumed).then(|| format!("--{}={value}", flag.name()))
        });
        let assumed = itertools::join(assumed, " ");
        let of_updater = match self.updater {
            Ok(None) if self.installation.gke.is_some() => {
                Some(format!("GKE's updater cannot be read, and is assumed to run with {assumed}"))
            }
            Ok(None) => Some(format!(
                "VPA's updater was not found, and is assumed to run with {assumed}; --vpa-namespace says \
                 where it is, and --vpa-flag how it runs"
            )),
            Ok(Some(_)) => {
                Some(format!("some of the updater's flags are variables, so it is assumed to run with {assumed}"))
            }
            Err(Ignored) => None,
        };
        let mut terms = self.installation.webhooks.iter().flat_map(|webhook| &webhook.namespace_selector.0);
        let by_labels = terms.any(|term| term.key != NAME_LABEL);
        let by_labels = by_labels
            .then(|| "VPA's webhook selects namespaces by their labels, and is assumed to cover this one".to_owned());
        let by_rate = self
            .eviction_rate_limit()
            .map(|rate| format!("the updater evicts at most {rate} pods a second in all, so it may take more passes"));
        [of_updater.filter(|_| !assumed.is_empty()), by_labels, by_rate].into_iter().flatten().collect()
    }
}

/// A namespace's other labels are not kept, so terms on those count as met.
pub fn covers(webhook: &Webhook, namespace: &str, pod_labels: &Labels) -> bool {
    let known: Labels = [(NAME_LABEL.into(), namespace.into())].into_iter().collect();
    webhook.namespace_selector.0.iter().all(|term| term.key != NAME_LABEL || term.holds(&known))
        && webhook.object_selector.matches(pod_labels)
}

/// Every setting has been checked against its type.
fn number<T: FromStr + Default>(text: &str) -> T {
    text.parse().unwrap_or_default()
}
