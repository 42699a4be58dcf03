//! A Deployment that looks like one of VPA's components. Anyone can make one, so whether it is believed is up to
//! [`Installation`](crate::rules::upstream::installation::Installation).
//!
//! A command line may hold a password, so only the flags that a rule reads are kept.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::decode::Encoded;
use crate::model::{Flag, Labels, Role, Text};

/// No value of a kept flag comes near this, not even a long list of namespaces.
const MAX_VALUE_BYTES: usize = 8_192;
/// What an image or a Deployment is called before its role.
const PREFIXES: [&str; 2] = ["vpa-", "vertical-pod-autoscaler-"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub role: Role,
    /// The tag of the component's image.
    pub version: Option<Text>,
    /// The flags' values, by the name of a [`Flag`].
    pub flags: Labels,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Recommender, Self::Updater, Self::AdmissionController];

    fn named_in(name: &str) -> Option<Self> {
        let rests = PREFIXES.into_iter().flat_map(|prefix| name.split(prefix).skip(1));
        // OpenShift's is the `admission-plugin`. A chart's `admission-certgen` is only a helper.
        let roles = [
            ("recommender", Self::Recommender),
            ("updater", Self::Updater),
            ("admission-controller", Self::AdmissionController),
            ("admission-plugin", Self::AdmissionController),
        ];
        rests.flat_map(|rest| roles.into_iter().filter(move |(word, _)| rest.starts_with(word))).map(|it| it.1).next()
    }
}

#[derive(Deserialize)]
struct Holder<T> {
    spec: T,
}

#[derive(Deserialize)]
struct DeploymentSpec {
    template: Holder<TemplateSpec>,
}

#[derive(Deserialize)]
struct TemplateSpec {
    containers: Vec<RawContainer>,
}

#[derive(Deserialize)]
struct RawContainer {
    image: Option<String>,
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
}

impl RawContainer {
    /// The last part of the image's name, and the tag.
    fn image(&self) -> (&str, Option<&str>) {
        let named = self.image.as_deref().and_then(|image| image.split('@').next()?.rsplit('/').next());
        let named = named.unwrap_or_default();
        named.split_once(':').map_or((named, None), |(name, tag)| (name, Some(tag)))
    }

    /// The flags as Go reads them, with one or two dashes. A shell's `-c` has them all in one argument.
    fn flags(&self) -> Labels {
        let arguments = self.command.iter().chain(&self.args).flatten();
        let (mut words, mut flags) = (arguments.flat_map(|argument| argument.split_whitespace()), Vec::new());
        while let Some(word) = words.next() {
            let Some(option) = word.strip_prefix('-').map(|rest| rest.trim_start_matches('-')) else { continue };
            let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
            let Ok(flag) = name.replace('_', "-").parse::<Flag>() else { continue };
            let value = value.or_else(|| if flag.is_switch() { Some("true") } else { words.next() });
            let value = value.filter(|value| value.len() <= MAX_VALUE_BYTES);
            flags.extend(value.map(|value| (flag.name().into(), value.trim_matches(['"', '\'']).into())));
        }
        flags.into()
    }
}

impl Component {
    /// Few Deployments have one of the [`PREFIXES`] anywhere, and the others are not decoded a second time.
    pub(super) fn of_deployment(encoded: Encoded<'_>, name: &str) -> Option<Box<Self>> {
        let (bytes, encoded) = match encoded {
            Encoded::Json(json) => (json.as_bytes(), encoded),
            Encoded::Protobuf(message, _) => (message, Encoded::Protobuf(message, protobuf::DEPLOYMENT)),
        };
        PREFIXES.iter().find_map(|prefix| memchr::memmem::find(bytes, prefix.as_bytes()))?;
        let containers = encoded.parse::<Holder<DeploymentSpec>>().ok()?.spec.template.spec.containers;
        let by_image = containers.iter().find_map(|container| Some((Role::named_in(container.image().0)?, container)));
        let (role, container) = by_image.or_else(|| Role::named_in(name).zip(containers.first()))?;
        let version = container.image().1.filter(|tag| tag.len() <= 128).map(Text::from);
        Some(Box::new(Self { role, version, flags: container.flags() }))
    }

    pub(super) fn document(&self) -> Value {
        json!({"role": self.role, "version": self.version, "flags": self.flags})
    }
}

/// The fields that are decoded, by their numbers in Kubernetes's `generated.proto`.
mod protobuf {
    use crate::model::decode::protobuf::Type::*;
    use crate::model::decode::protobuf::{Schema, Type};

    const CONTAINER: Type = Message(&[(2, "image", Text), (3, "command", List(&Text)), (4, "args", List(&Text))]);
    const TEMPLATE: Type = Message(&[(2, "spec", Message(&[(2, "containers", List(&CONTAINER))]))]);
    pub const DEPLOYMENT: Schema = &[(2, "spec", Message(&[(3, "template", TEMPLATE)]))];
}
