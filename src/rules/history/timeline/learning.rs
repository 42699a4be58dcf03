//! The strand of the VPA's checkpoints: where its learning started over, and where it came back.

use itertools::Itertools;

use super::item::{Item, ItemType};
use crate::model::{Checkpoint, Class, History, Key, Logged, Object, Range, Read, Span, show_duration};
use crate::rules::learning::copies::Break;

pub fn items(history: &dyn History, vpa: &Key, span: Span) -> Read<Vec<Item>> {
    let prefix = Checkpoint::key(vpa, "");
    let mut items = Vec::new();
    for key in history.logged_objects(Range::following(&prefix)) {
        let key = key?;
        if !key.name.starts_with(&*prefix.name) {
            break;
        }
        // The copy before a new checkpoint may be from long before the span.
        let entries: Vec<Logged> =
            Span { after: 0, ..span }.clip(history.entries_of(&key, &[Class::Checkpoints], 0)).try_collect()?;
        let versions =
            entries.iter().filter_map(|it| Some((it, it.entry.action.object().and_then(Object::checkpoint)?)));
        for ((_, last), (logged, next)) in versions.filter(|(_, it)| it.vpa == vpa.name).tuple_windows() {
            let [was, is] = [last, next].map(|it| show_duration(it.status.samples.learned()));
            let (r#type, verb) = match Break::between(last, next).filter(|_| logged.seq > span.after) {
                Some(Break::Reset) if next.status.samples.are_young() => (ItemType::LearningReset, "started over"),
                Some(Break::Restore) => (ItemType::LearningRestored, "was restored"),
                _ => continue,
            };
            let message = format!("the learning for {} {verb}: {is} of samples in the place of {was}", next.container);
            items.push(Item { object: vpa.clone(), ..Item::of(logged, r#type, message) });
        }
    }
    items.sort_by_key(|item| item.seq);
    Ok(items)
}
