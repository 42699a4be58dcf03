//! `check`.

use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;

use crate::api::parameters::DefaultNamespace;
use crate::cli::client::local::doubts;
use crate::cli::client::{Client, narrowed, request};
use crate::cli::flags::QueryFlags;
use crate::cli::outcome::Outcome;
use crate::cli::render::findings::findings_table;
use crate::cli::render::table::{Table, or_dash, reference, vpa_name};
use crate::cli::render::terminal::{self, BOLD, paint, severity};
use crate::model::count;
use crate::rules::is_builtin_group;
use crate::source::files;

#[derive(Args)]
pub struct CheckArgs {
    /// The manifests: files or folders; - is standard input
    #[arg(long = "filename", short, value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// kubectl needs this for the subfolders that are always read here
    #[arg(long = "recursive", short = 'R', hide = true)]
    _recursive: bool,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(args: CheckArgs) -> anyhow::Result<Outcome> {
    let readers_of_input = args.files.iter().chain(&args.query.cluster.from).filter(|path| path.as_os_str() == "-");
    anyhow::ensure!(readers_of_input.count() < 2, "standard input can be read only once; put one of them in a file");
    let (settings, namespace) = (args.query.rules.settings(), args.query.default_namespace());
    let manifests = files::read(&args.files)?;
    // Read here as well, so that a fault is named by its file and line.
    let contents = manifests.contents(&settings.cluster_api, &namespace, |_| None)?;
    doubts(&contents).for_each(|doubt| terminal::complain("warning", &doubt));
    let custom = manifests
        .objects
        .iter()
        .filter_map(|it| it.namespace(&namespace).filter(|_| !is_builtin_group(&it.kind.group)));
    let mut namespaces = contents.objects.keys().map(|key| key.namespace.clone()).chain(custom).unique().collect_vec();
    // A CRD can change an owner walk in any namespace.
    if namespaces.contains(&String::new()) {
        namespaces.clear();
    } else if namespaces.is_empty() {
        namespaces.push(namespace.clone());
    }
    let body = manifests.for_sending(&settings.cluster_api);

    let client = Client::open_with(args.query, narrowed(settings, namespaces)).await?;
    let answer = client.get(&request::check(DefaultNamespace { namespace: Some(namespace) }, body)).await?;
    let effects = client
        .show(answer, |answer| {
            let effects = &answer.body;
            let mut removed = Table::new(&["SEVERITY", "NAMESPACE", "OBJECT", "REASON"]);
            for it in &effects.removed {
                removed.row([
                    severity(it.severity),
                    it.object.namespace.clone(),
                    reference(&it.object),
                    it.reason.to_string(),
                ]);
            }
            let mut pods = Table::new(&["NAMESPACE", "POD", "FROM", "TO"]);
            for it in &effects.pods {
                let [from, to] = [&it.from, &it.to].map(|vpa| or_dash(vpa.as_ref().map(vpa_name)));
                pods.row([it.pod.namespace.clone(), it.pod.name.clone(), from, to]);
            }
            let sections = [
                (
                    format!("Adds {}:", count(effects.added.len(), "finding")),
                    findings_table(&effects.added, true, None),
                ),
                (format!("Clears {}:", count(effects.removed.len(), "finding")), removed.render()),
                (format!("Changes the VPA of {}:", count(effects.pods.len(), "pod")), pods.render()),
            ];
            sections
                .iter()
                .filter(|(_, table)| !table.is_empty())
                .map(|(title, table)| format!("{}\n{table}", paint(BOLD, title)))
                .join("\n")
        })?
        .body;
    if client.is_table() && effects.added.len() + effects.removed.len() + effects.pods.len() == 0 {
        let scope = if !effects.unknown.is_empty() { " in what could be seen" } else { "" };
        terminal::note(&format!("No finding is added or cleared{scope}, and no pod changes its VPA."));
    }
    Ok(Outcome::of(effects.added.iter().map(|finding| finding.severity)))
}
