//! The strand of the VPA's checkpoints: where its learning started over, and where it came back.

use itertools::Itertools;

use super::item::{Item, ItemType};
use crate::model::{
    Checkpoint, Class, EarlierLearning, History, Key, Logged, Object, Range, Read, Span, show_duration,
};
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
        let mut last = None;
        for (logged, next) in versions.filter(|(_, it)| it.vpa == vpa.name) {
            if let Some((r#type, message)) = told(last.replace(next), next).filter(|_| logged.seq > span.after) {
                items.push(Item { object: vpa.clone(), ..Item::of(logged, r#type, message) });
            }
        }
    }
    items.sort_by_key(|item| item.seq);
    Ok(items)
}

fn told(last: Option<&Checkpoint>, next: &Checkpoint) -> Option<(ItemType, String)> {
    let is_news = |lost: &&EarlierLearning| last.is_none_or(|last| last.earlier.as_deref() != Some(*lost));
    let (r#type, verb, was) = match (last.and_then(|last| Some((Break::between(last, next)?, last))), next.lost()) {
        (Some((Break::Reset, last)), _) => (ItemType::LearningReset, "started over".into(), last.status.samples),
        (Some((Break::Restore, last)), _) => (ItemType::LearningRestored, "was restored".into(), last.status.samples),
        (_, lost) => {
            let lost = lost.filter(is_news).filter(|lost| lost.vpa != next.vpa)?;
            (ItemType::LearningReset, format!("started over from that of VPA {}", lost.vpa), lost.samples)
        }
    };
    let [was, is] = [was, next.status.samples].map(|samples| show_duration(samples.learned()));
    Some((r#type, format!("the learning for {} {verb}: {is} of samples in the place of {was}", next.container)))
}
