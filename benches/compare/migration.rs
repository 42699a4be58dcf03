//! Opening a store of format 2, which the release that had that format is built to write.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::asking::Shape;
use crate::measure::{figure, measure, show};
use crate::support::{Service, command};

const RELEASE_OF_FORMAT_2: &str = "19cd829";

pub fn run() {
    let (shape, folder) = (Shape::named("wide"), tempfile::tempdir().unwrap());
    let [dump, data] = ["dump.json", "data"].map(|name| folder.path().join(name));
    shape.write_dump(&dump);
    let mut serve = Command::new(build_old_release());
    serve.env_clear().env("KUBECONFIG", "/nonexistent").arg("serve").arg("--from").arg(dump);
    let old = Service::launch(serve.arg("--data-dir").arg(&data));
    old.wait_until_synced();
    old.stop();

    // A command migrates a copy, by the same steps as a start does.
    let migrated = measure(command().args(["vpas", "-n", "team-2", "--data-dir"]).arg(&data));
    assert_eq!(migrated.output.lines().count(), 1 + shape.fleet.apps / shape.fleet.namespaces);
    let ours = format!("{}; {} MiB", show(migrated.took), migrated.peak_mib);
    figure("Migrating 100,000 VPAs and their workloads from store format 2: time; peak memory", &ours, "");
}

/// The old release only fills a store, so a quick build will do.
fn build_old_release() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(RELEASE_OF_FORMAT_2);
    let script =
        r#"mkdir -p "$1" && git archive "$2" | tar -xC "$1" && cd "$1" && cargo build --locked --target-dir target"#;
    let mut build = Command::new("sh");
    build.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-c", script, "sh"]).arg(&folder).arg(RELEASE_OF_FORMAT_2);
    assert!(build.env("CARGO_PROFILE_DEV_OPT_LEVEL", "1").status().unwrap().success(), "it needs the git history");
    folder.join("target/debug/vpa-index")
}
