-- With --on-cluster. Rows fold only where they meet, so all of one cluster's go to one shard.

CREATE TABLE IF NOT EXISTS log${on_cluster} AS log_local
ENGINE = Distributed(${cluster}, ${database}, log_local, cityHash64(cluster));

CREATE TABLE IF NOT EXISTS answers${on_cluster} AS answers_local
ENGINE = Distributed(${cluster}, ${database}, answers_local, cityHash64(cluster));

CREATE TABLE IF NOT EXISTS heartbeats${on_cluster} AS heartbeats_local
ENGINE = Distributed(${cluster}, ${database}, heartbeats_local, cityHash64(cluster));
