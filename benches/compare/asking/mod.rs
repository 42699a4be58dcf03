//! Every way of asking, on each shape of cluster: the commands with each source and format, and the routes.
//!
//! Each time goes to standard error, with the peak memory and the answer's size, and the table gets the worst of each
//! sort. A question is asked once, of a server that has answered the ones before it, so nothing is warmed up for it.
//! Only the standard cluster is read through a real API server.

mod questions;
mod shapes;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

use vpa_index::harness::Harness;

use crate::generated::{STANDARD, name, pod_name};
use crate::measure::{Measured, figure, measure, part, show, time};
use crate::standard_cluster;
use crate::support::command;
use crate::support::http::Http;
use crate::support::objects::admission_review;
use questions::{OF_HISTORY, OF_LARGE_DUMP, OF_STATE, Question, ROUTES, Times};
pub use shapes::Shape;
use shapes::{APP, SHAPES};

struct Timed {
    source: &'static str,
    question: String,
    /// Whether the answer has a row for each of the cluster's apps or namespaces.
    is_list: bool,
    took: Duration,
}

struct Asker {
    shape: Shape,
    folder: PathBuf,
    then: u64,
    timed: Vec<Timed>,
}

pub fn run() {
    for shape in SHAPES {
        let folder = tempfile::tempdir().unwrap();
        assert!(part(&["shape", shape.name]).arg(folder.path()).status().unwrap().success());
        ask_all(shape, folder.path());
    }
    ask_cluster();
}

fn ask_cluster() {
    let (cluster, shape) = (standard_cluster::with_faults(), Shape { name: "standard", fleet: STANDARD, minutes: 0 });
    let (kubeconfig, folder) = (cluster.kubeconfig("admin"), cluster.folder.path());
    shape.write_change(folder);
    let mut asker = Asker { shape, folder: folder.to_owned(), then: 0, timed: Vec::new() };
    let is_of_absent_kind =
        |line: &str| ["checkpoints", "machines", "node-groups"].iter().any(|it| line.starts_with(it));
    for (question, _) in OF_STATE.into_iter().filter(|((line, ..), _)| !is_of_absent_kind(line)) {
        asker.command(question, ("--kubeconfig", &kubeconfig), "table");
    }
    let Timed { question, took, .. } = asker.timed.iter().max_by_key(|it| it.took).unwrap();
    figure("The standard cluster with nothing deployed: the slowest command", &show(*took), &format!("`{question}`"));
}

/// A part of its own, which prints its address and answers until its input ends.
pub fn listen(data: &Path) {
    let mut harness = Harness::open(data, &[]).unwrap();
    // The service has worked out its findings before anyone asks.
    harness.log_findings().unwrap();
    println!("http://{}", harness.listen().unwrap());
    std::io::stdin().lines().count();
}

fn start_server(data: &Path) -> (Child, Http) {
    let mut server = part(&["listen"]).arg(data).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, Http::new(&url))
}

/// Also a part of its own, for a folder that the part `shape` has filled.
pub fn ask_all(shape: Shape, folder: &Path) {
    let [data, dump] = ["data", "dump.json"].map(|name| folder.join(name).to_str().unwrap().to_owned());
    let (mut server, http) = start_server(Path::new(&data));
    let then = http.get("/v1/status")["asOf"]["seq"].as_u64().unwrap() * 9 / 10;
    let mut asker = Asker { shape, folder: folder.to_owned(), then, timed: Vec::new() };
    ROUTES.into_iter().for_each(|question| asker.route(&http, question));
    for (question, formats) in OF_STATE.into_iter().chain(OF_HISTORY) {
        ["table"].iter().chain(formats).for_each(|format| asker.command(question, ("--server", &http.url), format));
    }
    assert!(server.wait().unwrap().success());
    for (question, _) in OF_STATE.into_iter().chain(OF_HISTORY) {
        asker.command(question, ("--data-dir", &data), "table");
    }
    let is_asked = |line: &str| shape.fleet.apps <= STANDARD.apps || OF_LARGE_DUMP.contains(&line);
    for (question, _) in OF_STATE.into_iter().filter(|((line, ..), _)| is_asked(line)) {
        asker.command(question, ("--from", &dump), "table");
    }
    report(shape, &asker.timed);
}

impl Asker {
    fn filled(&self, text: &str) -> String {
        text.replace("{ns}", &self.shape.fleet.namespace(APP))
            .replace("{app}", &name(APP))
            .replace("{pod}", &pod_name(APP, 0))
            .replace("{then}", &self.then.to_string())
            .replace("{change}", self.folder.join("change.json").to_str().unwrap())
    }

    fn route(&mut self, http: &Http, question: Question) {
        let (path, fleet, mut reply) = (self.filled(question.0), self.shape.fleet, None);
        let body = match path.as_str() {
            "POST /v1/match" => fleet.pod(APP, 9),
            "POST /v1/admission" => admission_review(&self.shape.rival()),
            _ => self.shape.rival(),
        };
        let took = time(|| {
            reply = Some(path.strip_prefix("POST ").map_or_else(|| http.fetch(&path), |path| http.post(path, &body)));
        });
        self.note("a route", question, "", Measured { took, peak_mib: 0, output: reply.unwrap().text() });
    }

    fn command(&mut self, question: Question, (flag, source): (&'static str, &str), format: &str) {
        let measured = measure(command().args(self.filled(question.0).split(' ')).args([flag, source, "-o", format]));
        self.note(flag, question, &format!(" -o {format}"), measured);
    }

    fn note(&mut self, source: &'static str, (line, text, times): Question, format: &str, measured: Measured) {
        let Measured { took, peak_mib, output } = measured;
        let (question, wanted) = (format!("{line}{format}"), times.count(self.shape));
        let found = memchr::memmem::find_iter(output.as_bytes(), &self.filled(text)).count();
        assert!(found >= wanted, "{question} of {source} has {text} {found} times, not {wanted}: {output:.400}");
        let (shape, millis, kib) = (self.shape.name, took.as_millis(), output.len() >> 10);
        eprintln!("{shape:5} {millis:6} ms {peak_mib:5} MiB {kib:7} KiB  {source:10} {question}");
        self.timed.push(Timed { source, question, is_list: times != Times::Once, took });
    }
}

fn report(shape: Shape, timed: &[Timed]) {
    let worst = |source: &str, is_list: Option<bool>| {
        let of_sort = timed.iter().filter(|it| it.source == source && is_list.is_none_or(|is| is == it.is_list));
        of_sort.max_by_key(|it| it.took).unwrap()
    };
    for (sort, Timed { question, took, .. }) in [
        ("route", worst("a route", None)),
        ("command with a short answer", worst("--server", Some(false))),
        ("list", worst("--server", Some(true))),
        ("command on a stopped store", worst("--data-dir", None)),
        ("command on a dump", worst("--from", None)),
    ] {
        figure(&format!("{}: the slowest {sort}", shape.name), &show(*took), &format!("`{question}`"));
    }
}
