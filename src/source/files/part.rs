//! What reading the paths of a command line gives.

use std::collections::BTreeMap;

use super::manifests::Manifests;

/// Where a part is deployed, in as many respects as are known: the stage, the cluster's folder, the server.
pub type Environment = BTreeMap<String, String>;

#[derive(Default)]
pub struct Files {
    pub parts: Vec<Part>,
    pub notes: Vec<Note>,
    /// The names in files that are no manifests.
    pub leads: Vec<Lead>,
    /// The files that seem to hold VPAs, and gave none.
    pub unread: Vec<String>,
}

/// Objects that are deployed together: a rendered root, the loose files of a folder, or all files that were named.
#[derive(Default)]
pub struct Part {
    /// The id is the same in two checkouts.
    pub id: String,
    pub name: String,
    /// The path of the part's root, from the folder that the user named.
    pub place: String,
    /// The kustomization, the `Chart.yaml` or the first file, if nothing else brings the part in.
    pub mark: Option<String>,
    pub environment: Environment,
    pub manifests: Manifests,
    /// The files that shape the objects without holding them: kustomizations, patches and values.
    pub inputs: Vec<String>,
    pub leads: Vec<Lead>,
    /// Why the part was not rendered.
    pub failure: Option<Note>,
}

/// Something that was passed over, with the cause.
#[derive(Clone)]
pub struct Note {
    pub text: String,
    /// The note is shown for a change to one of these files.
    pub files: Vec<String>,
}

/// A name in something that was not rendered, which may therefore make a workload.
#[derive(Clone)]
pub struct Lead {
    pub name: String,
    /// One word, which stands before the name in a message.
    pub by: &'static str,
    /// Whether the workload must have exactly this name, and no more words.
    pub is_exact: bool,
}
