//! VPA's components, with the settings that are not upstream's defaults.

use itertools::Itertools;

use super::table::{Table, or_dash};
use super::terminal::{GREEN, RED, YELLOW, paint};
use crate::model::Flag;
use crate::rules::upstream::installation::Basis;
use crate::rules::upstream::overview::{ComponentState, Overview, Setting};

pub fn components_table(overview: &Overview) -> String {
    let mut table = Table::new(&["COMPONENT", "STATE", "DEPLOYMENT", "VERSION", "FLAGS"]);
    for it in &overview.components {
        let is_default = |it: &&Setting| it.name.parse().is_ok_and(|flag: Flag| flag.default_value() == it.value);
        let (defaults, set): (Vec<_>, Vec<_>) =
            it.settings.iter().partition(|it| is_default(it) && it.basis != Basis::Given);
        let rest = if defaults.iter().all(|it| it.basis == Basis::Read) { "defaults" } else { "defaults (assumed)" };
        let flags = set.iter().map(|it| format!("--{}={} ({})", it.name, it.value, it.basis)).chain([rest.to_owned()]);
        let color = match it.state {
            ComponentState::Up => GREEN,
            ComponentState::Down => RED,
            ComponentState::Unknown | ComponentState::NotFound => YELLOW,
        };
        let lapsed = it.lease_lapsed.map(|time| {
            paint(RED, format_args!("The admission controller's Lease was last renewed at {}.", time.in_seconds()))
        });
        let deployment = or_dash(it.deployment.as_ref().map(|key| format!("{}/{}", key.namespace, key.name)));
        let cells = [
            it.role.to_string(),
            paint(color, it.state),
            deployment,
            or_dash(it.version.as_ref()),
            { flags }.join(", "),
        ];
        table.row_with(cells, Vec::from_iter(lapsed));
    }
    table.render()
}
