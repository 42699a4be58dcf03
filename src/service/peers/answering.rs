//! What a replica tells its peers.

use crate::model::{Cluster, Greeting, PeerAnswer, PeerReply, PeerRequest, Read, Time};
use crate::service::state::State;
use crate::store::Snapshot;

pub fn greeting(state: &State, snapshot: &Snapshot<'_>) -> Greeting {
    let (head, settings) = (snapshot.head(), state.settings());
    let mark = |cluster| state.peers.get()?.mark(cluster, head.clusters.get(&cluster).and_then(|it| it.uid.clone()));
    Greeting {
        run: state.claims.feed.run,
        store_id: head.store_id.clone(),
        time: Time::now(),
        is_ready: head.ready,
        is_synced: state.is_synced_at(head),
        workload: mark(Cluster::Workload),
        management: mark(Cluster::Management),
        capi_group: settings.cluster_api.group.clone(),
        records_users: !settings.no_identities,
        namespaces: settings.namespaces.clone(),
    }
}

pub fn reply(state: &State, request: &PeerRequest) -> Read<PeerReply> {
    let (snapshot, with_users) = (state.store.snapshot()?, !state.settings().no_identities);
    let answer = match request {
        PeerRequest::Greeting => PeerAnswer::Nothing,
        PeerRequest::Claims(cursor) => PeerAnswer::Claims(state.claims.feed.beyond(*cursor, Time::now())),
        PeerRequest::Names(wanted) if with_users => PeerAnswer::Names(snapshot.names_for_peer(wanted)?),
        PeerRequest::Names(_) => PeerAnswer::Nothing,
        PeerRequest::Events(wanted) => PeerAnswer::Events(snapshot.events_for_peer(wanted, with_users)?),
        PeerRequest::State(wanted) => {
            snapshot.state_for_peer(wanted, with_users)?.map_or(PeerAnswer::Nothing, PeerAnswer::State)
        }
    };
    Ok(PeerReply { greeting: greeting(state, &snapshot), answer })
}
