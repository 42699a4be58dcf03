//! vpa-index beside the alternatives, in one run. `benches/run` gets what it needs.
//!
//! Each part that reports memory runs in a process of its own, so that the peak is that part's.
//! Every answer that is timed is also checked.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice, clippy::unwrap_used)]

mod answering;
mod asking;
mod baselines;
mod checkpoints;
mod churn;
mod commands;
mod fleet;
mod generated;
mod identities;
mod informers;
mod isolation;
mod load;
mod lookups;
mod measure;
mod migration;
mod peers;
mod plans;
mod repositories;
mod running;
mod runs;
mod scale;
mod shipping;
mod simulation;
mod sizing;
mod standard_cluster;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/suite/support/mod.rs"]
mod support;
mod syncing;
mod volume;
mod week;

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const PARTS: [&str; 17] = [
    "syncing",
    "answering",
    "asking",
    "repositories",
    "checkpoints",
    "identities",
    "peers",
    "lookups",
    "scale",
    "sealed",
    "week",
    "cap",
    "churn",
    "migration",
    "isolation",
    "shipping",
    "fleet",
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["part", "syncing"] => syncing::run(),
        ["part", "answering"] => answering::run(),
        ["part", "asking"] => asking::run(),
        ["part", "shape", name, folder] => asking::Shape::named(name).write(folder.as_ref()),
        ["part", "ask", name, folder] => asking::ask_all(asking::Shape::named(name), folder.as_ref()),
        ["part", "listen", folder] => asking::listen(folder.as_ref()),
        ["part", "checkpoints"] => checkpoints::run(),
        ["part", "identities"] => identities::run(),
        ["part", "repositories"] => repositories::run(),
        ["part", "migration"] => migration::run(),
        ["part", "peers"] => peers::run(),
        ["part", "lookups"] => lookups::run(),
        ["part", "scale"] => scale::run(),
        ["part", "sealed"] => volume::sealed(),
        ["part", "week"] => week::run(),
        ["part", "churn"] => churn::run(),
        ["part", "isolation"] => isolation::run(),
        ["part", "shipping"] => shipping::run(),
        ["part", "ingest", pace, url @ ..] => shipping::ingest(pace, url),
        ["part", "fleet"] => fleet::run(),
        ["part", "restart", folder] => churn::restart(folder),
        ["part", "cap"] => volume::capped(),
        ["part", "size", apps] => scale::at_size(apps.parse().unwrap()),
        ["part", "largest"] => scale::largest(),
        ["part", "million", folder] => syncing::write_a_million(folder),
        named => {
            assert!(named.iter().all(|name| PARTS.contains(name)), "the parts are {PARTS:?}");
            for program in ["kube-apiserver", "etcd-recent"] {
                let version = std::process::Command::new(program).arg("--version").output().unwrap().stdout;
                eprintln!("{}", String::from_utf8_lossy(&version).lines().next().unwrap());
            }
            println!("| What | vpa-index | Beside | Target | Met |\n|---|---|---|---|---|");
            let chosen = PARTS.into_iter().filter(|part| named.is_empty() || named.contains(part));
            let failed = Vec::from_iter(chosen.filter(|part| !passes(part)));
            assert!(failed.is_empty(), "these parts failed: {failed:?}");
        }
    }
}

fn passes(part: &str) -> bool {
    let started = std::time::Instant::now();
    let status = measure::part(&[part]).status().unwrap();
    eprintln!("The part {part} took {}, with {status}.", measure::show(started.elapsed()));
    status.success()
}
