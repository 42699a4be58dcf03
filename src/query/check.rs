//! What a proposal would change.

use itertools::Itertools;

use super::findings::dated;
use super::{Context, Problem, Question};
use crate::failpoint;
use crate::model::{Kind, Read};
use crate::rules::proposals::proposal::{self, Base, Checked, Proposal};
use crate::rules::upstream::resolve;
use crate::service::State;
use crate::source::files::Manifests;

#[derive(Clone)]
pub struct Check {
    proposal: Proposal,
    unknown_fields: Vec<String>,
}

impl Question for Check {
    type Answer = Checked;

    fn namespace(&self) -> Option<&str> {
        self.proposal.only_namespace()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        failpoint::pass("check");
        let with_vpas = self.proposal.keys().filter(|key| key.kind.is_vpa()).map(|vpa| &vpa.namespace).collect_vec();
        with_vpas.into_iter().dedup().try_for_each(|namespace| context.require_vpas(Some(namespace)))?;
        let now = context.now();
        let kept =
            |namespace: &str| context.past.is_none().then(|| context.pinned.findings(namespace, now)).transpose();
        let base = Base { scope: context.scope("")?, kept: &kept };
        let mut effects = proposal::effects(&base, self.proposal.clone())?;
        effects.unknown.extend(self.unknown_fields.iter().cloned().chain(context.left_out()));
        effects.removed = effects.removed.into_iter().map(|finding| dated(context, finding)).collect::<Read<_>>()?;
        Ok(effects)
    }
}

impl Check {
    /// `namespace` is for the manifests that name none.
    pub fn of(state: &State, manifests: &Manifests, namespace: &str) -> Result<Self, Problem> {
        if manifests.is_empty() {
            return Err(Problem::body("the body holds no Kubernetes object"));
        }
        let snapshot = state.store.snapshot()?;
        let definition = |kind: &Kind| resolve::definition(&snapshot, &kind.group, &kind.name).ok()?;
        let settings = state.settings();
        let mut contents = manifests.contents(&settings.cluster_api, namespace, definition)?;
        contents.refuse_repeats(|_| true)?;
        let new_installers = manifests.new_installers(&settings.cluster_api, namespace);
        let applied = contents.objects.into_values().map(|observed| observed.version.object).chain(contents.installers);
        let deleted = manifests.deleted(&settings.cluster_api, namespace)?;
        let proposal = Proposal { applied: applied.collect(), deleted, new_installers };
        Ok(Self { proposal, unknown_fields: contents.unknown })
    }
}
