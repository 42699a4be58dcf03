-- What the clusters write. `vpa-index fleet init` fills in each ${name}, and `--print` shows the result.
-- Read through views.sql: until ClickHouse merges them, the tables hold repeated and outdated rows.

CREATE TABLE IF NOT EXISTS log${local}${on_cluster} (
    -- Of this record.
    version UInt8,
    cluster LowCardinality(String),
    -- The store that sent the row, and the event's number there.
    store LowCardinality(String),
    seq UInt64 CODEC(Delta, ZSTD),
    time_ms UInt64 CODEC(Delta, ZSTD),
    class LowCardinality(String),
    type LowCardinality(String),
    api_group LowCardinality(String),
    kind LowCardinality(String),
    namespace LowCardinality(String),
    name String CODEC(ZSTD),
    uid String CODEC(ZSTD),
    resource_version String CODEC(ZSTD),
    seen LowCardinality(String),
    manager LowCardinality(String),
    user LowCardinality(String),
    impersonated_by LowCardinality(String),
    severity LowCardinality(String),
    message String CODEC(ZSTD),
    -- These four are JSON, or empty.
    changes String CODEC(ZSTD(3)),
    object String CODEC(ZSTD(3)),
    recommendation String CODEC(ZSTD(3)),
    details String CODEC(ZSTD(3)),
    -- Tells an object's events apart, and is the same whichever replica has seen one.
    occurrence String CODEC(ZSTD),
    -- Of several rows for one event, the highest stands.
    precedence UInt64 CODEC(Delta, ZSTD),
    -- An inferred edit sums up what happened after this resourceVersion, which its store logged at this time.
    base_version UInt64 CODEC(ZSTD),
    base_ms UInt64 CODEC(ZSTD)
)
ENGINE = ${replicated}ReplacingMergeTree(${keeper}precedence)
PARTITION BY (class, toYYYYMM(toDateTime(intDiv(time_ms, 1000), 'UTC')))
PRIMARY KEY (class, cluster, kind, namespace, name)
ORDER BY (class, cluster, kind, namespace, name, api_group, uid, occurrence)
TTL ${log_ttl}
SETTINGS ttl_only_drop_parts = 1, materialize_ttl_recalculate_only = 1;

-- What a service answers about each namespace, as it last changed. A row is sent again within the hour.
-- The route `namespaces` has a row for each other route, whose items are the namespaces that it has now.
CREATE TABLE IF NOT EXISTS answers${local}${on_cluster} (
    route LowCardinality(String),
    cluster LowCardinality(String),
    store LowCardinality(String),
    -- `*` has what could not be seen of the whole cluster, and the items that are in no namespace.
    namespace String,
    -- All rows have the same version, so the last to arrive stands, whatever any clock says.
    sent_ms UInt64 DEFAULT ${same_version},
    received DateTime('UTC') DEFAULT now(),
    -- JSON: the route's `items`, and its `unknown` and `totals` or its `error`.
    items String CODEC(ZSTD),
    notes String CODEC(ZSTD),
    -- By the service's clock. It keeps a replicated table from taking an answer that returns for a retry.
    clock_ms UInt64 DEFAULT sent_ms
)
ENGINE = ${replicated}ReplacingMergeTree(${keeper}sent_ms)
PARTITION BY route
ORDER BY (route, cluster, namespace, store)
TTL received + INTERVAL 30 DAY
SETTINGS index_granularity = 128;

-- One row a store, which never expires: a cluster that has gone quiet must stay in sight.
CREATE TABLE IF NOT EXISTS heartbeats${local}${on_cluster} (
    cluster String,
    store String,
    sent_ms UInt64 DEFAULT ${same_version},
    received DateTime('UTC') DEFAULT now(),
    stale_after_seconds UInt32,
    release String,
    began_ms UInt64,
    synced UInt8,
    -- The store's last event, and its last contact with the cluster.
    seq UInt64,
    contact_ms UInt64,
    -- Up to here, the log has been acknowledged.
    shipped_seq UInt64,
    shipped_ms UInt64,
    -- Of a store that lists no namespaces: an answer from before this time is of one that is gone.
    answers_since_ms UInt64,
    details String,
    clock_ms UInt64 DEFAULT sent_ms,
    -- A store counts its heartbeats, from 1 whenever it ships everything.
    beat UInt64
)
ENGINE = ${replicated}ReplacingMergeTree(${keeper}sent_ms)
ORDER BY (cluster, store);
