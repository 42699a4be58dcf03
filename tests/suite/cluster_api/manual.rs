//! The manual's examples are held to what their commands print.

use crate::support::command;
use crate::support::service::Ran;

#[test]
fn the_manual_shows_what_the_example_gives() {
    let blocks = Vec::from_iter(include_str!("../../../docs/node-groups.md").split("```console\n$ vpa-index ").skip(1));
    assert!(!blocks.is_empty());
    for block in blocks {
        let (line, shown) = block.split("```").next().unwrap().split_once('\n').unwrap();
        assert_eq!(Ran::of(command().current_dir(env!("CARGO_MANIFEST_DIR")).args(line.split(' '))).out, shown);
    }
}
