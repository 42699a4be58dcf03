//! Delivery to two real, replicated ClickHouse servers. They are too old for the schema, and get plain tables.

use std::path::PathBuf;
use std::process::Command;

use itertools::Itertools;
use tempfile::TempDir;

use crate::history::simulation::Simulation;
use crate::history::world::World;
use crate::support::http::Http;
use crate::support::process::{Process, free_port};
use crate::support::service::Ran;
use crate::support::{ClickHouse, eventually, settles};

struct Servers {
    replicas: [Option<Process>; 2],
    _zookeeper: Process,
    /// HTTP, native and between servers.
    ports: [[u16; 3]; 2],
    zookeeper_port: u16,
    programs: PathBuf,
    folder: TempDir,
}

impl Servers {
    fn start() -> Self {
        let unpacked = Ran::of(&mut Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clickhouse/debian")));
        assert_eq!(unpacked.code, 0, "{unpacked:?}");
        let (programs, folder, zookeeper_port) =
            (PathBuf::from(unpacked.out.trim()), tempfile::tempdir().unwrap(), free_port());
        let config = format!(
            "tickTime=500\ndataDir=zookeeper\nclientPort={zookeeper_port}\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n"
        );
        std::fs::write(folder.path().join("zoo.cfg"), config).unwrap();
        let jars = ["zookeeper", "zookeeper-jute", "slf4j-api", "slf4j-nop", "metrics-core", "snappy-java"];
        let jars = jars
            .iter()
            .flat_map(|jar| [programs.clone(), "/".into()].map(|root| root.join(format!("usr/share/java/{jar}.jar"))));
        let mut java = Command::new("java");
        java.current_dir(&folder).arg("-cp").arg(std::env::join_paths(jars).unwrap());
        java.args(["org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg"]);
        let zookeeper = Process::spawn(&mut java, &folder.path().join("zookeeper.log"));
        eventually("ZooKeeper", || std::net::TcpStream::connect(("127.0.0.1", zookeeper_port)).is_ok());
        let ports = [(); 2].map(|()| [(); 3].map(|()| free_port()));
        let mut servers =
            Self { replicas: [None, None], _zookeeper: zookeeper, ports, zookeeper_port, programs, folder };
        (0..2).for_each(|index| servers.start_replica(index));
        servers
    }

    fn start_replica(&mut self, index: usize) {
        let (home, [http, native, between], zookeeper) =
            (self.folder.path().join(index.to_string()), self.ports[index], self.zookeeper_port);
        let replicas = self
            .ports
            .iter()
            .map(|[_, port, _]| format!("<replica><host>127.0.0.1</host><port>{port}</port></replica>"))
            .join("");
        let config = format!(
            "<yandex><path>{}/</path><listen_host>127.0.0.1</listen_host><http_port>{http}</http_port><tcp_port>{native}</tcp_port>
            <interserver_http_port>{between}</interserver_http_port><interserver_http_host>127.0.0.1</interserver_http_host>
            <mark_cache_size>5368709120</mark_cache_size><logger><console>1</console><level>warning</level></logger>
            <zookeeper><node><host>127.0.0.1</host><port>{zookeeper}</port></node><session_timeout_ms>3000</session_timeout_ms>
            <operation_timeout_ms>2000</operation_timeout_ms></zookeeper>
            <remote_servers><main><shard><internal_replication>true</internal_replication>{replicas}</shard></main></remote_servers>
            <profiles><default/></profiles><quotas><default/></quotas><users><default><password/><profile>default</profile>
            <quota>default</quota><networks><ip>127.0.0.1</ip></networks></default></users></yandex>",
            home.display()
        );
        std::fs::create_dir_all(&home).unwrap();
        std::fs::write(home.join("config.xml"), config).unwrap();
        let libraries = [
            "usr/lib",
            &format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH),
            &format!("lib/{}-linux-gnu", std::env::consts::ARCH),
        ]
        .map(|folder| self.programs.join(folder));
        let libraries = libraries.iter().flat_map(|folder| [folder.clone(), folder.join("clickhouse")]);
        let mut server = Command::new(self.programs.join("usr/sbin/clickhouse-server"));
        server
            .current_dir(&home)
            .env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap())
            .arg("--config-file=config.xml");
        self.replicas[index] = Some(Process::spawn(&mut server, &home.join("server.log")));
        eventually("ClickHouse", || self.http(index).try_send("GET", "/ping", &[], &[]).is_ok());
    }

    fn http(&self, index: usize) -> Http {
        Http::new(&format!("http://127.0.0.1:{}", self.ports[index][0]))
    }

    #[track_caller]
    fn sql(&self, index: usize, sql: &str) -> String {
        let reply = self.http(index).send("POST", "/", &[], sql.as_bytes());
        assert_eq!(reply.status, 200, "{sql}: {}", reply.text());
        reply.text()
    }

    /// Makes tables with the columns and the keys of the real schema, in the types that both know.
    fn make_tables(&self, current: &ClickHouse) {
        for (index, (table, version)) in
            (0..2).cartesian_product([("log", "precedence"), ("answers", "sent_ms"), ("heartbeats", "sent_ms")])
        {
            let columns = current.sql(&format!(
                "SELECT name, multiIf(type LIKE '%String%', 'String', type LIKE 'DateTime%', 'DateTime', type)
                FROM system.columns WHERE database = 'fleet' AND table = '{table}'"
            ));
            let key = current
                .sql(&format!("SELECT sorting_key FROM system.tables WHERE database = 'fleet' AND name = '{table}'"));
            self.sql(index, "CREATE DATABASE IF NOT EXISTS fleet");
            self.sql(index, &format!(
                "CREATE TABLE fleet.{table}_local ({}) ENGINE = ReplicatedReplacingMergeTree('/{table}', '{index}', {version}) ORDER BY ({key})",
                columns.lines().join(", ")
            ));
            self.sql(index, &format!("CREATE TABLE fleet.{table} AS fleet.{table}_local ENGINE = Distributed(main, fleet, {table}_local, cityHash64(cluster))"));
        }
        // The old servers cannot check a heartbeat against the one before, and only pass it on.
        for index in 0..2 {
            self.sql(index, "CREATE TABLE fleet.beats AS fleet.heartbeats");
        }
    }
}

#[test]
#[ignore = "it needs Debian's packages and Java; tests/run --long runs it"]
fn what_is_acknowledged_is_on_both_replicas_and_the_loss_of_one_loses_nothing() {
    let (mut servers, mut store) = (Servers::start(), Simulation::new(&[]));
    servers.make_tables(&ClickHouse::start());
    let url = |index: usize, servers: &Servers, quorum: u8| {
        format!(
            "{}/fleet?insert_quorum={quorum}&insert_quorum_timeout=2000&wait_for_async_insert=",
            servers.http(index).url
        )
    };
    let events = |index: usize, servers: &Servers| {
        servers.sql(index, "SELECT count(), uniqExact(seq) FROM fleet.log_local FINAL")
    };
    let (export, all) = (
        |store: &Simulation| store.ok("/v1/status")["export"].take(),
        |store: &Simulation| format!("{0}\t{0}\n", store.seq()),
    );
    let mut world = World::after(40, 9, &mut store);
    store.start_shipping(&url(0, &servers, 2), "a", &[]);
    eventually("an acknowledgement", || export(&store)["seq"] == store.seq());
    assert_eq!([events(0, &servers), events(1, &servers)], [all(&store), all(&store)]);

    // Without a quorum nothing is acknowledged, and the log keeps it.
    let acknowledged = store.seq();
    servers.replicas[1] = None;
    (0..40).for_each(|_| world.step(&mut store));
    eventually("the refusal", || export(&store)["error"].as_str().is_some_and(|error| error.contains("quorum")));
    assert_eq!(export(&store)["seq"], acknowledged);
    servers.start_replica(1);
    eventually("the rest", || export(&store)["seq"] == store.seq());

    // The one that was written to is lost, and the other takes its place.
    servers.replicas[0] = None;
    assert_eq!(events(1, &servers), all(&store));
    (0..40).for_each(|_| world.step(&mut store));
    store.start_shipping(&url(1, &servers, 0), "a", &[]);
    eventually("the survivor", || export(&store)["seq"] == store.seq());
    servers.start_replica(0);
    (0..2).for_each(|index| settles("each event once", all(&store), || events(index, &servers)));
}
