//! Data folders that `serve` must refuse, and leave as they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::support::objects::{app, list};
use crate::support::{Service, cli};

fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    paths.map(|path| (path.clone(), std::fs::read(path).ok())).collect()
}

/// The flags that serve one app from the folder's `data`.
fn flags_for(folder: &Path) -> [String; 2] {
    let file = folder.join("cluster.json");
    std::fs::write(&file, list(&app("shop", "web")).to_string()).unwrap();
    [format!("--from={}", file.display()), format!("--data-dir={}", folder.join("data").display())]
}

fn serve(folder: &Path) -> Service {
    Service::start(&flags_for(folder).each_ref().map(String::as_str))
}

#[track_caller]
fn assert_refused_untouched(folder: &Path, cause: &str) {
    let ([from, data_dir], data) = (flags_for(folder), folder.join("data"));
    let before = contents(&data);
    let ran = cli(&["serve", "--listen=127.0.0.1:0", &from, &data_dir]);
    assert!(ran.code == 2 && ran.err.contains(cause) && ran.err.contains(data.to_str().unwrap()), "{ran:?}");
    assert!(contents(&data) == before, "the folder was changed");
}

#[test]
fn a_folder_in_use_is_refused_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let owner = serve(folder.path());
    // A stopped owner holds the lock and writes nothing of its own.
    owner.process.signal(Signal::STOP);
    let pid = rustix::process::Pid::from_raw(owner.process.id().try_into().unwrap());
    rustix::process::waitpid(pid, rustix::process::WaitOptions::UNTRACED).unwrap();
    assert_refused_untouched(folder.path(), "is in use by another vpa-index");
    owner.process.signal(Signal::CONT);
    assert_eq!(owner.fetch("/v1/namespaces/shop/pods/web-pod/vpa").status, 200);
    owner.stop();
}

#[test]
fn a_folder_of_a_newer_format_is_refused_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    serve(folder.path()).stop();
    std::fs::write(folder.path().join("data/store/format"), "99\n").unwrap();
    assert_refused_untouched(folder.path(), "holds store format 99");
}
