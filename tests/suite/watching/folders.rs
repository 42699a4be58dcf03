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

#[test]
fn a_folder_in_use_or_of_a_newer_format_is_refused_and_left_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let (data, file) = (folder.path().join("data"), folder.path().join("cluster.json"));
    std::fs::write(&file, list(&app("shop", "web")).to_string()).unwrap();
    let flags = ["--from", file.to_str().unwrap(), "--data-dir", data.to_str().unwrap()];
    let assert_refused = |cause: &str| {
        let before = contents(&data);
        let ran = cli(&[&["serve", "--listen=127.0.0.1:0"], &flags[..]].concat());
        assert!(ran.code == 2 && ran.err.contains(cause) && ran.err.contains(flags[3]), "{ran:?}");
        assert!(contents(&data) == before, "the folder was changed");
    };

    let owner = Service::start(&flags);
    // Stopped, it holds the lock and writes nothing of its own.
    owner.process.signal(Signal::STOP);
    let pid = rustix::process::Pid::from_raw(owner.process.id().try_into().unwrap());
    rustix::process::waitpid(pid, rustix::process::WaitOptions::UNTRACED).unwrap();
    assert_refused("is in use by another vpa-index");
    owner.process.signal(Signal::CONT);
    assert_eq!(owner.fetch("/v1/namespaces/shop/pods/web-pod/vpa").status, 200);
    owner.stop();

    std::fs::write(data.join("store/format"), "99\n").unwrap();
    assert_refused("holds store format 99");
}
