//! A recommendation over time, in one line for each container and resource.

use itertools::{Itertools, MinMaxResult};

use super::table::{Table, amount, or_dash};
use crate::model::{Quantity, Resources};
use crate::rules::history::series::{ContainerSeries, Point};

const SPARKLINE_WIDTH: usize = 40;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// `series` may hold a container several times, a page of its points each.
pub fn sparklines(series: &[ContainerSeries], with_requests: bool) -> String {
    let headings =
        ["CONTAINER", "RESOURCE", "RECOMMENDED", "MIN", "MAX", "LAST", "REQUEST", "TEMPLATE", "UNCAPPED", "ALLOWED"];
    let (mut table, mut is_capped, mut has_caps) = (Table::new(&headings), false, false);
    for container in series.iter().unique_by(|it| &it.name) {
        let pages = || series.iter().filter(|it| it.name == container.name);
        let points = pages().flat_map(|it| &it.points).collect_vec();
        let current = points.last().filter(|last| pages().flat_map(|it| &it.ends).all(|end| end.seq < last.seq));
        for resource in points.iter().flat_map(|point| point.values.target.keys()).unique() {
            // A point may be there for a change of the request alone.
            let updates = points.iter().dedup_by(|a, b| a.values == b.values);
            let targets = updates.filter_map(|point| point.values.target.get(resource));
            let targets: Vec<(f64, &Quantity)> = targets.filter_map(|it| Some((it.value()?, it))).collect();
            let (low, high) = match targets.iter().minmax_by(|a, b| a.0.total_cmp(&b.0)) {
                MinMaxResult::MinMax(low, high) => (low, high),
                MinMaxResult::OneElement(only) => (only, only),
                MinMaxResult::NoElements => continue,
            };
            // A cell shows its highest value, so that no spike is averaged away.
            let cells = targets
                .chunks(targets.len().div_ceil(SPARKLINE_WIDTH))
                .map(|cell| cell.iter().map(|it| it.0).fold(low.0, f64::max));
            let level = |value: f64| {
                if high.0 > low.0 { ((value - low.0) / (high.0 - low.0) * 7.0).round() as usize } else { 3 }
            };
            let line: String = cells.filter_map(|value| BARS.get(level(value))).collect();
            let now = |field: fn(&Point) -> &Resources| Some(amount(resource, field(current?).get(resource)?));
            let request =
                now(|it| &it.requested.requests).filter(|_| current.is_some_and(|it| !it.requested.from_template));
            let (last, uncapped) = (now(|it| &it.values.target), now(|it| &it.values.uncapped_target));
            let allowed = match (now(|it| &it.requested.min_allowed), now(|it| &it.requested.max_allowed)) {
                (Some(min), Some(max)) => Some(format!("{min} to {max}")),
                (min, max) => min.map(|min| format!("from {min}")).or(max.map(|max| format!("up to {max}"))),
            };
            is_capped |= uncapped.is_some() && uncapped != last;
            has_caps |= allowed.is_some();
            let range = [low, high].map(|(_, quantity)| amount(resource, quantity));
            let rest = [last, request, now(|it| &it.requested.template_requests), uncapped, allowed].map(or_dash);
            table.row([&[container.name.clone(), resource.to_string(), line][..], &range, &rest].concat());
        }
    }
    let table = table.only_if(with_requests, "REQUEST").only_if(with_requests, "TEMPLATE");
    table.only_if(is_capped, "UNCAPPED").only_if(has_caps, "ALLOWED").render()
}
