//! A fleet as one command sees it: the database, how that was set up, and the clusters that are asked about.

use anyhow::ensure;

use super::members::{Freshness, Member, MemberStatus};
use crate::export::database::Database;
use crate::export::select::Select;
use crate::export::setup::Setup;
use crate::model::{Kind, abridged};

pub struct Fleet {
    pub(super) database: Database,
    pub(super) setup: Setup,
    /// The one cluster that is asked about.
    only: Option<String>,
    pub(super) members: Vec<Member>,
}

/// One cluster's share of an answer.
pub struct Part<T> {
    pub freshness: Freshness,
    pub body: T,
}

impl Fleet {
    pub async fn open(database: Database, only: Option<String>) -> anyhow::Result<Self> {
        let (setup, mut members) = futures::try_join!(Setup::of(&database), Member::all(&database))?;
        let url = database.url();
        ensure!(!members.is_empty(), "no cluster has shipped to {url} yet; `serve --export` does that");
        if let Some(name) = &only {
            let known = abridged(members.iter().map(Member::name), ", ");
            members.retain(|member| member.name() == name);
            ensure!(!members.is_empty(), "no cluster named {name} has shipped to {url}; it has {known}");
        }
        Ok(Self { database, setup, only, members })
    }

    pub fn status(&self) -> Vec<Part<MemberStatus>> {
        let part = |member: &Member| {
            let mut freshness = member.of_log();
            freshness.warnings.extend_from_slice(member.blind_spots(&Kind::VPA).unwrap_or_default());
            Part { freshness, body: member.status() }
        };
        self.members.iter().map(part).collect()
    }

    pub(super) fn select(&self, head: &'static str, tail: &'static str) -> Select {
        Select::new(head, tail).and_with("cluster = {cluster:String}", self.only.as_ref())
    }
}
