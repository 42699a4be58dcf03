//! Several contexts of a kubeconfig, with nothing deployed.

use serde_json::{Value, json};

use super::{comparable, without_cluster};
use crate::cli::assert_refused;
use crate::support::objects::{Edit, app, deployment, recommendation, vpa};
use crate::support::process::free_port;
use crate::support::service::Ran;
use crate::support::{ControlPlane, cli, each};

struct Contexts {
    kubeconfig: String,
    _clusters: [ControlPlane; 2],
}

impl Contexts {
    /// `east` in namespace `shop` and `west` in `bank`. Nothing listens at `down`, and `barred` has no rights.
    fn start() -> Self {
        let clusters = [ControlPlane::start(), ControlPlane::start()];
        for (cluster, (namespace, millicores)) in clusters.iter().zip([("shop", 200), ("bank", 900)]) {
            let web = app(namespace, "web");
            let sized = vpa("web", &web[0], "Initial");
            cluster.apply_all(
                &[&web[..], &[sized.clone(), vpa("orphan", &deployment(namespace, "gone"), "Recreate")]].concat(),
            );
            cluster.patch("recommender", &sized, "/status", &recommendation(millicores));
        }
        let [east, west] = &clusters;
        let contexts = [
            ("west", west.kubeconfig_with("admin-token", west.port, "bank")),
            ("down", east.kubeconfig_with("admin-token", free_port(), "shop")),
            ("east", east.kubeconfig_with("admin-token", east.port, "shop")),
            ("barred", east.kubeconfig_with("team-a-token", east.port, "shop")),
        ];
        let configs = contexts
            .map(|(name, path)| std::fs::read_to_string(path).unwrap().replace("\"test\"", &format!("\"{name}\"")));
        let configs = configs.map(|text| serde_json::from_str::<Value>(&text).unwrap());
        let all = |list: &str| Value::from_iter(configs.iter().map(|config| config[list][0].clone()));
        let merged = configs[0]
            .clone()
            .with(json!({"clusters": all("clusters"), "users": all("users"), "contexts": all("contexts")}));
        std::fs::write(east.path("contexts"), merged.to_string()).unwrap();
        Self { kubeconfig: east.path("contexts").display().to_string(), _clusters: clusters }
    }

    fn run(&self, line: &str) -> Ran {
        cli(&[&line.split(' ').collect::<Vec<_>>()[..], &["--kubeconfig", &self.kubeconfig]].concat())
    }
}

#[test]
fn contexts_are_asked_side_by_side() {
    let contexts = Contexts::start();
    each_answers_as_it_would_alone(&contexts);
    each_is_asked_about_its_own_namespace(&contexts);
    one_that_gives_no_answer_is_named_and_hides_no_other(&contexts);
    what_takes_one_context_refuses_several(&contexts);
}

fn each_answers_as_it_would_alone(contexts: &Contexts) {
    for line in ["vpas -A", "sizing -A"] {
        let both = contexts.run(&format!("{line} -o json --context west --context east")).json();
        for cluster in ["east", "west"] {
            let own = |list: &str| {
                Value::from_iter(
                    both[list].as_array().into_iter().flatten().filter(|it| it["clusterName"] == cluster).cloned(),
                )
            };
            let part = without_cluster(json!({"items": own("items")}), cluster);
            assert_eq!(
                part["items"],
                comparable(contexts.run(&format!("{line} -o json --context {cluster}")).json())["items"]
            );
        }
    }
    let sized = contexts.run("sizing -A --sort cpu -o json --context east --context west").json();
    assert_eq!(
        (each(&sized["items"], "/clusterName"), &sized["total"]["cpu"]["shortfall"]),
        (vec!["west".into(), "east".into()], &json!(0.9))
    );
}

fn each_is_asked_about_its_own_namespace(contexts: &Contexts) {
    let table = contexts.run("vpas --target-name web --context east --context west").out;
    let cells = Vec::from_iter(table.lines().map(|line| itertools::join(line.split_whitespace().take(3), " ")));
    assert_eq!(cells, ["CLUSTER NAMESPACE NAME", "east shop web", "west bank web"]);
}

fn one_that_gives_no_answer_is_named_and_hides_no_other(contexts: &Contexts) {
    let ran = contexts.run("findings -A --all-contexts --reason TargetMissing -o json");
    assert_eq!((ran.code, each(&ran.json()["items"], "/clusterName")), (1, vec!["east".into(), "west".into()]));
    let unknown = each(&ran.json()["unknown"], "");
    assert!(
        unknown[0].starts_with("cluster barred: it gave no answer")
            && unknown[1].starts_with("cluster down: it gave no answer"),
        "{unknown:?}"
    );
    assert!(contexts.run("vpas -A --context east --context typo").err.contains("cluster typo: it gave no answer"));
    assert_refused(
        &contexts.run("vpas -A --context barred --context typo"),
        &["no context gave an answer", "barred", "typo"],
    );
}

fn what_takes_one_context_refuses_several(contexts: &Contexts) {
    assert_refused(&contexts.run("overlaps -A --context east --context west"), &["cannot be used multiple times"]);
    assert_refused(&contexts.run("vpas -A --all-contexts --at 2h"), &["only the present"]);
    assert_refused(&contexts.run("vpas -A --all-contexts --from x.yaml"), &["none of --server"]);
}
