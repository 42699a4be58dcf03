//! Joins the pages of a list into one answer.

use itertools::Itertools;
use serde_json::Value;

/// It has every page's items, and what any page could not see. `as_of` is that of the whole.
pub fn joined(mut pages: Vec<Value>, as_of: Value) -> Value {
    let mut gathered = |field: &str| {
        let of_page = |page: &mut Value| page.get_mut(field).and_then(Value::as_array_mut).map(std::mem::take);
        Vec::from_iter(pages.iter_mut().filter_map(of_page).flatten())
    };
    let (items, unknown) = (gathered("items"), gathered("unknown").into_iter().unique().collect_vec());
    let mut list = pages.pop().unwrap_or_default();
    if let Some(fields) = list.as_object_mut() {
        fields.extend([("items".to_owned(), items.into()), ("asOf".to_owned(), as_of)]);
        fields.extend((!unknown.is_empty()).then(|| ("unknown".to_owned(), unknown.into())));
    }
    list
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn what_an_earlier_page_could_not_see_is_kept() {
        let pages = vec![
            json!({"items": [1], "unknown": ["a", "b"]}),
            json!({"items": [2], "unknown": ["b"]}),
            json!({"items": [3]}),
        ];
        assert_eq!(super::joined(pages, json!(7)), json!({"items": [1, 2, 3], "unknown": ["a", "b"], "asOf": 7}));
    }
}
