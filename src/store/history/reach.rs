//! How far back history reaches for a given question, and why no further.

use super::EventLog;
use crate::model::{Class, Horizon, Key, Kind, Limit, Read, Seq, Time};
use crate::store::format::catalogue::{Cut, Loss};
use crate::store::format::keys;

impl EventLog {
    /// The horizon that all namespaces share.
    pub fn horizon(&self, class: Class) -> Horizon {
        let catalogued = &self.catalogue.classes[class];
        let time = if catalogued.horizon.seq == 0 { self.began } else { catalogued.horizon.time };
        let limit = if catalogued.is_capped { Limit::Cap } else { Limit::Age };
        let hidden = self.hidden.iter().map(|hidden| Horizon { class, ..hidden.clone() });
        hidden.fold(Horizon { class, seq: catalogued.horizon.seq, time, limit }, Horizon::later)
    }

    /// The namespaces whose history the disk cap has ended sooner.
    pub fn cuts(&self, class: Class) -> impl Iterator<Item = (&str, Horizon)> {
        self.catalogue.classes[class].cuts.iter().map(move |(name, cut)| (name.as_str(), cut_horizon(class, name, cut)))
    }

    /// The horizon that holds for all of these kinds in this namespace. `None` stands for all.
    pub fn horizon_for(&self, class: Class, kinds: Option<&[Kind]>, namespace: Option<&str>) -> Horizon {
        self.cuts_of(class, kinds, namespace).fold(self.horizon(class), Horizon::later)
    }

    /// The horizons of the cuts that took rows of these kinds in this namespace. `None` stands for all.
    pub fn cuts_of(
        &self,
        class: Class,
        kinds: Option<&[Kind]>,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = Horizon> {
        let cuts = &self.catalogue.classes[class].cuts;
        let (own, all) = match namespace {
            Some(namespace) => (cuts.get_key_value(namespace), None),
            None => (None, Some(cuts)),
        };
        let touches =
            move |cut: &Cut| kinds.is_none_or(|kinds| kinds.iter().any(|it| cut.kinds.contains(&keys::kind(it))));
        let cuts = own.into_iter().chain(all.into_iter().flatten()).filter(move |(_, cut)| touches(cut));
        cuts.map(move |(name, cut)| cut_horizon(class, name, cut))
    }

    pub fn horizon_of(&self, class: Class, key: &Key) -> Horizon {
        match key.name.as_str() {
            // Gaps are never cut.
            "" => self.horizon(class),
            _ => self.horizon_for(class, Some(std::slice::from_ref(&key.kind)), Some(&key.namespace)),
        }
    }

    /// The horizon beyond which every event is still there, one by one.
    pub fn unthinned(&self, horizon: Horizon) -> Horizon {
        let (class, thinned) = (horizon.class, self.catalogue.thinned);
        match class {
            Class::Recommendations => {
                horizon.later(Horizon { class, seq: thinned.seq, time: thinned.time, limit: Limit::Age })
            }
            _ => horizon,
        }
    }

    /// The spans that damage has cost: since when, and the first moment that is whole again.
    pub fn losses(&self, class: Class) -> impl Iterator<Item = (Time, Horizon)> {
        self.catalogue.classes[class].losses.iter().map(move |loss| (loss.since, loss_horizon(class, loss)))
    }

    /// Fails unless the state of a class at `seq` is known for this kind in this namespace.
    pub(super) fn require(&self, class: Class, seq: Seq, kind: Option<&Kind>, namespace: Option<&str>) -> Read<()> {
        match self.horizon_for(class, kind.map(std::slice::from_ref), namespace) {
            horizon if seq < horizon.seq => Err(horizon.pruned()),
            _ => self.require_undamaged(class, seq),
        }
    }

    pub(super) fn require_undamaged(&self, class: Class, seq: Seq) -> Read<()> {
        let mut losses = self.catalogue.classes[class].losses.iter();
        let loss = losses.rfind(|loss| (loss.first..loss.until.seq).contains(&seq));
        loss.map_or(Ok(()), |loss| Err(loss_horizon(class, loss).pruned()))
    }
}

fn cut_horizon(class: Class, namespace: &str, cut: &Cut) -> Horizon {
    Horizon { class, seq: cut.horizon.seq, time: cut.horizon.time, limit: Limit::CapOf(namespace.to_owned()) }
}

fn loss_horizon(class: Class, loss: &Loss) -> Horizon {
    Horizon { class, seq: loss.until.seq, time: loss.until.time, limit: Limit::DamageSince(loss.since) }
}
