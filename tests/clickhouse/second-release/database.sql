-- A database as the second release set it up and filled it. It must never change.
CREATE DATABASE IF NOT EXISTS `fleet`;
USE `fleet`;

-- What the clusters write. `vpa-index fleet init` fills in each ${name}, and `--print` shows the result.
-- Read through views.sql: until ClickHouse merges them, the tables hold repeated and outdated rows.

CREATE TABLE IF NOT EXISTS log (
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
    precedence UInt64 CODEC(Delta, ZSTD)
)
ENGINE = ReplacingMergeTree(precedence)
PARTITION BY (class, toYYYYMM(toDateTime(intDiv(time_ms, 1000), 'UTC')))
PRIMARY KEY (class, cluster, kind, namespace, name)
ORDER BY (class, cluster, kind, namespace, name, api_group, uid, occurrence)
TTL toDateTime(intDiv(time_ms, 1000), 'UTC') + toIntervalDay(multiIf(class = 'pods', 7300, class = 'recommendations', 7300, 7300))
SETTINGS ttl_only_drop_parts = 1, materialize_ttl_recalculate_only = 1;

-- What a service answers about each namespace, as it last changed. A row is sent again within the hour.
CREATE TABLE IF NOT EXISTS answers (
    route LowCardinality(String),
    cluster LowCardinality(String),
    store LowCardinality(String),
    -- `*` has what could not be seen of the whole cluster, and the items that are in no namespace.
    namespace String,
    sent_ms UInt64,
    received DateTime('UTC') DEFAULT now(),
    -- JSON: the route's `items`, and its `unknown` and `totals` or its `error`.
    items String CODEC(ZSTD),
    notes String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(sent_ms)
PARTITION BY route
ORDER BY (route, cluster, namespace, store)
TTL received + INTERVAL 30 DAY
SETTINGS index_granularity = 128;

-- One row a store, which never expires: a cluster that has gone quiet must stay in sight.
CREATE TABLE IF NOT EXISTS heartbeats (
    cluster String,
    store String,
    sent_ms UInt64,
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
    -- All its answers have been sent since then, so an older row is of a namespace that is gone.
    answers_since_ms UInt64,
    details String
)
ENGINE = ReplacingMergeTree(sent_ms)
ORDER BY (cluster, store);



-- What commands, Grafana and people read.

-- Every store that has shipped. One leads for its cluster: the oldest that is fresh and in sync, or else the last heard from.
CREATE OR REPLACE VIEW replicas AS
SELECT
    *,
    received + stale_after_seconds < now() AS stale,
    1 = row_number() OVER (
        PARTITION BY cluster ORDER BY if(stale, received, now()) DESC, synced DESC, began_ms, store
    ) AS leads
FROM heartbeats FINAL;

-- The spans between a cluster's stores, as after the loss of a volume. No store can log those itself.
CREATE OR REPLACE VIEW outages AS
SELECT cluster, store, since_ms, began_ms AS until_ms
FROM (
    SELECT cluster, store, began_ms, max(if(stale, least(contact_ms, shipped_ms), bitNot(toUInt64(0)))) OVER (
        PARTITION BY cluster ORDER BY began_ms, store ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS since_ms
    FROM replicas WHERE began_ms > 0
)
WHERE since_ms > 0 AND since_ms < began_ms;

-- Each event once, however often and by whichever replica it was sent.
CREATE OR REPLACE VIEW events AS
SELECT
    *,
    fromUnixTimestamp64Milli(toInt64(time_ms), 'UTC') AS time,
    arrayMap(change -> JSONExtractString(change, 'path'), JSONExtractArrayRaw(changes)) AS paths
FROM (
    SELECT
        class, cluster, api_group, kind, namespace, name,
        time_ms, seq, type, store, version, seen, severity, message, object,
        uid, resource_version, manager, user, impersonated_by, changes, recommendation, details
    FROM log FINAL
    WHERE kind != 'Finding' OR api_group != 'vpa-index'
    UNION ALL
    -- Each replica dates a finding by its own clock, so an opening counts only after a closing, and the reverse,
    -- or after an outage. A window function would say that more simply, but no filter gets past one.
    SELECT class, cluster, api_group, kind, namespace, name, untuple(event), '', '', '', '', '', '', '', ''
    FROM (
        SELECT
            class, cluster, api_group, kind, namespace, name,
            arraySort(groupArray((time_ms, seq, type, store, version, seen, severity, message, object))) AS sent
        FROM log FINAL
        WHERE class = 'changes' AND kind = 'Finding' AND api_group = 'vpa-index'
        GROUP BY class, cluster, api_group, kind, namespace, name
    ) AS finding
    GLOBAL LEFT JOIN (SELECT cluster, groupArray(until_ms) AS ends FROM outages GROUP BY cluster) AS outage USING cluster
    ARRAY JOIN arrayCompact(it -> (it.3, arrayCount(until_ms -> until_ms <= it.1, ends)), sent) AS event
    UNION ALL
    SELECT
        -- In the key's own types, so that no cast stands between a filter and the index.
        toLowCardinality('changes'), toLowCardinality(cluster), toLowCardinality('vpa-index'), toLowCardinality('Store'),
        toLowCardinality(''), '', until_ms, 0, 'Gap', store, 1, 'live', '',
        concat('no service was shipping since ', since, ', so changes may have been missed (StoreReplaced)'),
        '', '', '', '', '', '', '', '', concat('{"gap":{"reason":"StoreReplaced","since":"', since, '"}}')
    FROM (SELECT *, formatDateTime(toDateTime(intDiv(since_ms, 1000)), '%FT%TZ', 'UTC') AS since FROM outages)
);

CREATE OR REPLACE VIEW clusters AS
SELECT * EXCEPT leads FROM replicas WHERE leads;

CREATE OR REPLACE VIEW current_answers AS
SELECT route, cluster, stale, namespace, items, notes
FROM (SELECT * FROM answers FINAL) AS answer
GLOBAL INNER JOIN (SELECT cluster, store, stale, answers_since_ms FROM clusters) AS leader USING (cluster, store)
WHERE sent_ms >= answers_since_ms;

-- In these three, `item` is the JSON of the HTTP API.
CREATE OR REPLACE VIEW findings AS
SELECT
    cluster,
    stale,
    if(answer.namespace = '*', '', answer.namespace) AS namespace,
    JSONExtractString(item, 'object', 'kind') AS kind,
    JSONExtractString(item, 'object', 'name') AS name,
    JSONExtractString(item, 'reason') AS reason,
    JSONExtractString(item, 'severity') AS severity,
    parseDateTime64BestEffortOrNull(JSONExtractString(item, 'since'), 3, 'UTC') AS since,
    JSONExtract(item, 'accepted', 'Nullable(String)') AS accepted,
    JSONExtractString(item, 'message') AS message,
    JSONExtractString(item, 'fix') AS fix,
    item
FROM current_answers AS answer ARRAY JOIN JSONExtractArrayRaw(items) AS item
WHERE route = 'findings';

CREATE OR REPLACE VIEW vpas AS
SELECT
    cluster,
    stale,
    namespace,
    JSONExtractString(item, 'kind') AS kind,
    JSONExtractString(item, 'name') AS name,
    JSONExtractString(item, 'target', 'kind') AS target_kind,
    JSONExtractString(item, 'target', 'name') AS target_name,
    JSONExtractString(item, 'mode') AS mode,
    JSONExtract(item, 'labels', 'Map(String, String)') AS labels,
    item
FROM current_answers ARRAY JOIN JSONExtractArrayRaw(items) AS item
WHERE route = 'vpas';

-- CPU is in cores, memory in bytes, and what is unknown is null.
CREATE OR REPLACE VIEW workloads AS
SELECT
    cluster,
    stale,
    namespace,
    JSONExtractString(item, 'kind') AS kind,
    JSONExtractString(item, 'name') AS name,
    JSONExtractString(item, 'vpa', 'name') AS vpa,
    JSONExtractString(item, 'mode') AS mode,
    JSONExtract(item, 'pods', 'Nullable(UInt64)') AS pods,
    JSONExtractBool(item, 'fromTemplate') AS from_template,
    JSONExtract(item, 'cpu', 'requested', 'Nullable(Float64)') AS cpu_requested,
    JSONExtract(item, 'cpu', 'excess', 'Nullable(Float64)') AS cpu_excess,
    JSONExtract(item, 'cpu', 'shortfall', 'Nullable(Float64)') AS cpu_shortfall,
    JSONExtract(item, 'memory', 'requested', 'Nullable(Float64)') AS memory_requested,
    JSONExtract(item, 'memory', 'excess', 'Nullable(Float64)') AS memory_excess,
    JSONExtract(item, 'memory', 'shortfall', 'Nullable(Float64)') AS memory_shortfall,
    item
FROM current_answers ARRAY JOIN JSONExtractArrayRaw(items) AS item
WHERE route = 'workloads';

-- Last, so that it stands only for a run that finished.
CREATE OR REPLACE VIEW setup AS
SELECT
    1 AS version,
    '' AS on_cluster,
    7300 AS changes_days,
    7300 AS pods_days,
    7300 AS recommendations_days;

INSERT INTO log FORMAT JSONEachRow
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":53,"time_ms":1798913477011,"class":"recommendations","type":"Modified","api_group":"autoscaling.k8s.io","kind":"VerticalPodAutoscaler","namespace":"shop","name":"web","uid":"","resource_version":"109","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"","changes":"","object":"","recommendation":"{\"containerRecommendations\":[{\"containerName\":\"app\",\"target\":{\"cpu\":\"102m\",\"memory\":\"200015838\"},\"lowerBound\":{\"cpu\":\"104m\",\"memory\":\"200031676\"},\"upperBound\":{\"cpu\":\"106m\",\"memory\":\"200047514\"},\"uncappedTarget\":{\"cpu\":\"102m\",\"memory\":\"200015838\"}}]}","details":"","occurrence":"109","precedence":6917808703704315500}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":54,"time_ms":1798913477036,"class":"changes","type":"Deleted","api_group":"vpa-index","kind":"Finding","namespace":"shop","name":"UpdateBlocked\/VerticalPodAutoscaler\/shop\/web","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"warning","message":"The pod web-rs-0 requests cpu 100m for app, below the lower bound of 102m, and the updater cannot act: Deployment web has 1 replica, and the updater's --min-replicas is 2.","changes":"","object":"{\"since\":\"2027-01-02T18:11:15.923Z\"}","recommendation":"","details":"","occurrence":"54@1798913477036","precedence":6917808703704315475}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":52,"time_ms":1798913477003,"class":"changes","type":"Modified","api_group":"autoscaling.k8s.io","kind":"VerticalPodAutoscaler","namespace":"shop","name":"web","uid":"2ad31201-6d12-483d-a411-e9386b077db2","resource_version":"108","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"","changes":"[{\"path\":\"\/spec\/updatePolicy\/updateMode\",\"from\":\"Recreate\",\"to\":\"Off\"}]","object":"","recommendation":"{\"containerRecommendations\":[{\"containerName\":\"app\",\"target\":{\"cpu\":\"101m\",\"memory\":\"200007919\"},\"lowerBound\":{\"cpu\":\"102m\",\"memory\":\"200015838\"},\"upperBound\":{\"cpu\":\"103m\",\"memory\":\"200023757\"},\"uncappedTarget\":{\"cpu\":\"101m\",\"memory\":\"200007919\"}}]}","details":"","occurrence":"108","precedence":6917808703704315508}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":57,"time_ms":1798913479183,"class":"changes","type":"Gap","api_group":"batch","kind":"CronJob","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to CronJob since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.922Z\"}}","occurrence":"57@1798913479183","precedence":6917808703704313328}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":71,"time_ms":1798913479243,"class":"changes","type":"Gap","api_group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to CustomResourceDefinition since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.901Z\"}}","occurrence":"71@1798913479243","precedence":6917808703704313268}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":66,"time_ms":1798913479227,"class":"changes","type":"Gap","api_group":"apps","kind":"DaemonSet","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to DaemonSet since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.911Z\"}}","occurrence":"66@1798913479227","precedence":6917808703704313284}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":65,"time_ms":1798913479219,"class":"changes","type":"Gap","api_group":"apps","kind":"Deployment","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to Deployment since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.913Z\"}}","occurrence":"65@1798913479219","precedence":6917808703704313292}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":70,"time_ms":1798913479243,"class":"changes","type":"Gap","api_group":"","kind":"Event","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to Event since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.845Z\"}}","occurrence":"70@1798913479243","precedence":6917808703704313268}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":73,"time_ms":1798913479264,"class":"changes","type":"Deleted","api_group":"vpa-index","kind":"Finding","namespace":"emptied","name":"TargetMissing\/VerticalPodAutoscaler\/emptied\/dead","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"error","message":"Its target, Deployment gone, does not exist, so it controls nothing.","changes":"","object":"{\"since\":\"2027-01-02T18:11:15.923Z\"}","recommendation":"","details":"","occurrence":"73@1798913479264","precedence":6917808703704313247}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":55,"time_ms":1798913479125,"class":"changes","type":"Gap","api_group":"autoscaling","kind":"HorizontalPodAutoscaler","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to HorizontalPodAutoscaler since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.913Z\"}}","occurrence":"55@1798913479125","precedence":6917808703704313386}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":60,"time_ms":1798913479204,"class":"changes","type":"Gap","api_group":"batch","kind":"Job","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to Job since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.922Z\"}}","occurrence":"60@1798913479204","precedence":6917808703704313307}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":56,"time_ms":1798913479155,"class":"changes","type":"Gap","api_group":"","kind":"LimitRange","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to LimitRange since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.872Z\"}}","occurrence":"56@1798913479155","precedence":6917808703704313356}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":61,"time_ms":1798913479204,"class":"changes","type":"Gap","api_group":"","kind":"Node","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to Node since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.872Z\"}}","occurrence":"61@1798913479204","precedence":6917808703704313307}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":63,"time_ms":1798913479212,"class":"changes","type":"Gap","api_group":"","kind":"Pod","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to Pod since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.900Z\"}}","occurrence":"63@1798913479212","precedence":6917808703704313299}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":58,"time_ms":1798913479191,"class":"changes","type":"Gap","api_group":"policy","kind":"PodDisruptionBudget","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to PodDisruptionBudget since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.920Z\"}}","occurrence":"58@1798913479191","precedence":6917808703704313320}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":69,"time_ms":1798913479236,"class":"changes","type":"Gap","api_group":"apps","kind":"ReplicaSet","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to ReplicaSet since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.912Z\"}}","occurrence":"69@1798913479236","precedence":6917808703704313275}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":62,"time_ms":1798913479212,"class":"changes","type":"Gap","api_group":"","kind":"ReplicationController","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to ReplicationController since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.897Z\"}}","occurrence":"62@1798913479212","precedence":6917808703704313299}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":59,"time_ms":1798913479191,"class":"changes","type":"Gap","api_group":"","kind":"ResourceQuota","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to ResourceQuota since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.901Z\"}}","occurrence":"59@1798913479191","precedence":6917808703704313320}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":72,"time_ms":1798913479243,"class":"changes","type":"Gap","api_group":"apps","kind":"StatefulSet","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to StatefulSet since 2027-01-02T18:11:15Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:15.873Z\"}}","occurrence":"72@1798913479243","precedence":6917808703704313268}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":64,"time_ms":1798913479219,"class":"changes","type":"Gap","api_group":"autoscaling.k8s.io","kind":"VerticalPodAutoscaler","namespace":"","name":"","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"","message":"changes to VerticalPodAutoscaler since 2027-01-02T18:11:17Z may have been missed (WatchExpired)","changes":"","object":"","recommendation":"","details":"{\"gap\":{\"reason\":\"WatchExpired\",\"since\":\"2027-01-02T18:11:17.004Z\"}}","occurrence":"64@1798913479219","precedence":6917808703704313292}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":68,"time_ms":1798913479227,"class":"changes","type":"Deleted","api_group":"autoscaling.k8s.io","kind":"VerticalPodAutoscaler","namespace":"emptied","name":"dead","uid":"82418788-374c-4a47-a20b-3815f46595ab","resource_version":"106","seen":"inferred","manager":"","user":"","impersonated_by":"","severity":"","message":"deleted","changes":"","object":"{\"apiVersion\":\"autoscaling.k8s.io\/v1\",\"kind\":\"VerticalPodAutoscaler\",\"metadata\":{\"creationTimestamp\":\"2027-01-02T18:11:15Z\",\"name\":\"dead\",\"namespace\":\"emptied\",\"uid\":\"82418788-374c-4a47-a20b-3815f46595ab\"},\"spec\":{\"targetRef\":{\"apiVersion\":\"apps\/v1\",\"kind\":\"Deployment\",\"name\":\"gone\"},\"updatePolicy\":{\"updateMode\":\"Recreate\"}}}","recommendation":"","details":"","occurrence":"Deleted","precedence":2306122685276925380}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":67,"time_ms":1798913479227,"class":"changes","type":"Modified","api_group":"autoscaling.k8s.io","kind":"VerticalPodAutoscaler","namespace":"shop","name":"web","uid":"2ad31201-6d12-483d-a411-e9386b077db2","resource_version":"111","seen":"inferred","manager":"","user":"","impersonated_by":"","severity":"","message":"","changes":"[{\"path\":\"\/spec\/updatePolicy\/updateMode\",\"from\":\"Off\",\"to\":\"Initial\"}]","object":"","recommendation":"{\"containerRecommendations\":[{\"containerName\":\"app\",\"target\":{\"cpu\":\"102m\",\"memory\":\"200015838\"},\"lowerBound\":{\"cpu\":\"104m\",\"memory\":\"200031676\"},\"upperBound\":{\"cpu\":\"106m\",\"memory\":\"200047514\"},\"uncappedTarget\":{\"cpu\":\"102m\",\"memory\":\"200015838\"}}]}","details":"","occurrence":"111","precedence":2306122685276925380}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":40,"time_ms":1798913475914,"class":"changes","type":"Added","api_group":"apps","kind":"Deployment","namespace":"shop","name":"web","uid":"6f3dd304-26d7-48b4-b25a-3b8c87f83cf8","resource_version":"101","seen":"initial","manager":"","user":"","impersonated_by":"","severity":"","message":"was there when its kind was first listed","changes":"","object":"{\"metadata\":{\"annotations\":{},\"creationTimestamp\":\"2027-01-02T18:11:15Z\",\"deletionTimestamp\":null,\"labels\":{},\"ownerReferences\":[]},\"spec\":{\"replicas\":null,\"selector\":\"app=web\",\"template\":{\"metadata\":{\"labels\":{\"app\":\"web\"}},\"spec\":{\"containers\":[{\"name\":\"app\",\"resources\":{\"limits\":{},\"requests\":{\"cpu\":\"100m\",\"memory\":\"128Mi\"}}}],\"initContainers\":[]}}},\"status\":{\"readyReplicas\":null,\"replicas\":null}}","recommendation":"","details":"","occurrence":"Added","precedence":2306122685276928693}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":49,"time_ms":1798913475972,"class":"changes","type":"Added","api_group":"vpa-index","kind":"Finding","namespace":"emptied","name":"TargetMissing\/VerticalPodAutoscaler\/emptied\/dead","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"error","message":"Its target, Deployment gone, does not exist, so it controls nothing.","changes":"","object":"{\"since\":\"2027-01-02T18:11:15.923Z\"}","recommendation":"","details":"","occurrence":"49@1798913475972","precedence":6917808703704316539}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":50,"time_ms":1798913475979,"class":"changes","type":"Added","api_group":"vpa-index","kind":"Finding","namespace":"shop","name":"TargetMissing\/VerticalPodAutoscaler\/shop\/dead","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"error","message":"Its target, Deployment gone, does not exist, so it controls nothing.","changes":"","object":"{\"since\":\"2027-01-02T18:11:15.923Z\"}","recommendation":"","details":"","occurrence":"50@1798913475979","precedence":6917808703704316532}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":51,"time_ms":1798913475979,"class":"changes","type":"Added","api_group":"vpa-index","kind":"Finding","namespace":"shop","name":"UpdateBlocked\/VerticalPodAutoscaler\/shop\/web","uid":"","resource_version":"","seen":"live","manager":"","user":"","impersonated_by":"","severity":"warning","message":"The pod web-rs-0 requests cpu 100m for app, below the lower bound of 102m, and the updater cannot act: Deployment web has 1 replica, and the updater's --min-replicas is 2.","changes":"","object":"{\"since\":\"2027-01-02T18:11:15.923Z\"}","recommendation":"","details":"","occurrence":"51@1798913475979","precedence":6917808703704316532}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":38,"time_ms":1798913475914,"class":"changes","type":"Added","api_group":"apps","kind":"ReplicaSet","namespace":"shop","name":"web-rs","uid":"e8e363e1-1020-4664-863f-9b8330f8a372","resource_version":"102","seen":"initial","manager":"","user":"","impersonated_by":"","severity":"","message":"was there when its kind was first listed","changes":"","object":"{\"metadata\":{\"annotations\":{},\"creationTimestamp\":\"2027-01-02T18:11:15Z\",\"deletionTimestamp\":null,\"labels\":{},\"ownerReferences\":[{\"apiVersion\":\"apps\/v1\",\"controller\":true,\"kind\":\"Deployment\",\"name\":\"web\"}]},\"spec\":{\"replicas\":null,\"selector\":\"app=web\",\"template\":{\"metadata\":{\"labels\":{\"app\":\"web\"}},\"spec\":{\"containers\":[{\"name\":\"app\",\"resources\":{\"limits\":{},\"requests\":{\"cpu\":\"100m\",\"memory\":\"128Mi\"}}}],\"initContainers\":[]}}},\"status\":{\"readyReplicas\":null,\"replicas\":null}}","recommendation":"","details":"","occurrence":"Added","precedence":2306122685276928693}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":45,"time_ms":1798913475923,"class":"changes","type":"Added","api_group":"autoscaling.k8s.io","kind":"VerticalPodAutoscaler","namespace":"emptied","name":"dead","uid":"82418788-374c-4a47-a20b-3815f46595ab","resource_version":"106","seen":"initial","manager":"","user":"","impersonated_by":"","severity":"","message":"was there when its kind was first listed","changes":"","object":"{\"apiVersion\":\"autoscaling.k8s.io\/v1\",\"kind\":\"VerticalPodAutoscaler\",\"metadata\":{\"creationTimestamp\":\"2027-01-02T18:11:15Z\",\"name\":\"dead\",\"namespace\":\"emptied\",\"uid\":\"82418788-374c-4a47-a20b-3815f46595ab\"},\"spec\":{\"targetRef\":{\"apiVersion\":\"apps\/v1\",\"kind\":\"Deployment\",\"name\":\"gone\"},\"updatePolicy\":{\"updateMode\":\"Recreate\"}}}","recommendation":"{\"containerRecommendations\":[]}","details":"","occurrence":"Added","precedence":2306122685276928684}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":46,"time_ms":1798913475923,"class":"changes","type":"Added","api_group":"autoscaling.k8s.io","kind":"VerticalPodAutoscaler","namespace":"shop","name":"dead","uid":"cc49249c-4b2e-4867-a008-4fa9bff2ae66","resource_version":"105","seen":"initial","manager":"","user":"","impersonated_by":"","severity":"","message":"was there when its kind was first listed","changes":"","object":"{\"apiVersion\":\"autoscaling.k8s.io\/v1\",\"kind\":\"VerticalPodAutoscaler\",\"metadata\":{\"creationTimestamp\":\"2027-01-02T18:11:15Z\",\"name\":\"dead\",\"namespace\":\"shop\",\"uid\":\"cc49249c-4b2e-4867-a008-4fa9bff2ae66\"},\"spec\":{\"targetRef\":{\"apiVersion\":\"apps\/v1\",\"kind\":\"Deployment\",\"name\":\"gone\"},\"updatePolicy\":{\"updateMode\":\"Recreate\"}}}","recommendation":"{\"containerRecommendations\":[]}","details":"","occurrence":"Added","precedence":2306122685276928684}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":47,"time_ms":1798913475923,"class":"changes","type":"Added","api_group":"autoscaling.k8s.io","kind":"VerticalPodAutoscaler","namespace":"shop","name":"web","uid":"2ad31201-6d12-483d-a411-e9386b077db2","resource_version":"107","seen":"initial","manager":"","user":"","impersonated_by":"","severity":"","message":"was there when its kind was first listed","changes":"","object":"{\"apiVersion\":\"autoscaling.k8s.io\/v1\",\"kind\":\"VerticalPodAutoscaler\",\"metadata\":{\"creationTimestamp\":\"2027-01-02T18:11:15Z\",\"name\":\"web\",\"namespace\":\"shop\",\"uid\":\"2ad31201-6d12-483d-a411-e9386b077db2\"},\"spec\":{\"targetRef\":{\"apiVersion\":\"apps\/v1\",\"kind\":\"Deployment\",\"name\":\"web\"},\"updatePolicy\":{\"updateMode\":\"Recreate\"}},\"status\":{\"recommendation\":{\"containerRecommendations\":[{\"containerName\":\"app\",\"lowerBound\":{\"cpu\":\"102m\",\"memory\":\"200015838\"},\"target\":{\"cpu\":\"101m\",\"memory\":\"200007919\"},\"uncappedTarget\":{\"cpu\":\"101m\",\"memory\":\"200007919\"},\"upperBound\":{\"cpu\":\"103m\",\"memory\":\"200023757\"}}]}}}","recommendation":"{\"containerRecommendations\":[{\"containerName\":\"app\",\"target\":{\"cpu\":\"101m\",\"memory\":\"200007919\"},\"lowerBound\":{\"cpu\":\"102m\",\"memory\":\"200015838\"},\"upperBound\":{\"cpu\":\"103m\",\"memory\":\"200023757\"},\"uncappedTarget\":{\"cpu\":\"101m\",\"memory\":\"200007919\"}}]}","details":"","occurrence":"Added","precedence":2306122685276928684}
{"version":1,"cluster":"old","store":"783ac82785a85746","seq":32,"time_ms":1798913475901,"class":"pods","type":"Added","api_group":"","kind":"Pod","namespace":"shop","name":"web-rs-0","uid":"c2e44b34-5179-449b-b379-fc6aa6f66378","resource_version":"103","seen":"initial","manager":"","user":"","impersonated_by":"","severity":"","message":"was there when its kind was first listed","changes":"","object":"{\"metadata\":{\"annotations\":{},\"creationTimestamp\":\"2027-01-02T18:11:15Z\",\"deletionTimestamp\":null,\"labels\":{\"app\":\"web\"},\"ownerReferences\":[{\"apiVersion\":\"apps\/v1\",\"controller\":true,\"kind\":\"ReplicaSet\",\"name\":\"web-rs\"}]},\"spec\":{\"containers\":[{\"name\":\"app\",\"resources\":{\"limits\":{},\"requests\":{\"cpu\":\"100m\",\"memory\":\"128Mi\"}}}],\"initContainers\":[],\"nodeName\":null},\"status\":{\"phase\":\"Running\"}}","recommendation":"","details":"","occurrence":"Added","precedence":2306122685276928706};

INSERT INTO answers FORMAT JSONEachRow
{"route":"workloads","cluster":"old","store":"783ac82785a85746","namespace":"*","sent_ms":1798913479075,"items":"[]","notes":"{}"}
{"route":"workloads","cluster":"old","store":"783ac82785a85746","namespace":"emptied","sent_ms":1798913479589,"items":"[]","notes":"{}"}
{"route":"workloads","cluster":"old","store":"783ac82785a85746","namespace":"shop","sent_ms":1798913479589,"items":"[{\"group\":\"apps\",\"kind\":\"Deployment\",\"namespace\":\"shop\",\"name\":\"web\",\"vpa\":{\"group\":\"autoscaling.k8s.io\",\"kind\":\"VerticalPodAutoscaler\",\"namespace\":\"shop\",\"name\":\"web\"},\"mode\":\"Initial\",\"pods\":1,\"containers\":[{\"name\":\"app\",\"requests\":{\"cpu\":\"100m\",\"memory\":\"128Mi\"},\"templateRequests\":{\"cpu\":\"100m\",\"memory\":\"128Mi\"},\"target\":{\"cpu\":\"102m\",\"memory\":\"200015838\"},\"lowerBound\":{\"cpu\":\"104m\",\"memory\":\"200031676\"},\"upperBound\":{\"cpu\":\"106m\",\"memory\":\"200047514\"},\"uncappedTarget\":{\"cpu\":\"102m\",\"memory\":\"200015838\"},\"cpu\":{\"requested\":0.1,\"recommended\":0.102,\"excess\":0,\"shortfall\":0.002,\"uncovered\":0,\"undetermined\":0},\"memory\":{\"requested\":134217728,\"recommended\":200015838,\"excess\":0,\"shortfall\":65798110,\"uncovered\":0,\"undetermined\":0}}],\"cpu\":{\"requested\":0.1,\"recommended\":0.102,\"excess\":0,\"shortfall\":0.002,\"uncovered\":0,\"undetermined\":0},\"memory\":{\"requested\":134217728,\"recommended\":200015838,\"excess\":0,\"shortfall\":65798110,\"uncovered\":0,\"undetermined\":0}}]","notes":"{\"totals\":[{\"namespace\":\"shop\",\"workloads\":1,\"withoutVpa\":0,\"pods\":1,\"cpu\":{\"requested\":0.1,\"recommended\":0.102,\"excess\":0,\"shortfall\":0.002,\"uncovered\":0,\"undetermined\":0},\"memory\":{\"requested\":134217728,\"recommended\":200015838,\"excess\":0,\"shortfall\":65798110,\"uncovered\":0,\"undetermined\":0}}]}"}
{"route":"findings","cluster":"old","store":"783ac82785a85746","namespace":"emptied","sent_ms":1798913479589,"items":"[]","notes":"{}"}
{"route":"findings","cluster":"old","store":"783ac82785a85746","namespace":"*","sent_ms":1798913479075,"items":"[]","notes":"{}"}
{"route":"findings","cluster":"old","store":"783ac82785a85746","namespace":"shop","sent_ms":1798913479075,"items":"[{\"id\":\"TargetMissing\/VerticalPodAutoscaler\/shop\/dead\",\"reason\":\"TargetMissing\",\"severity\":\"error\",\"object\":{\"group\":\"autoscaling.k8s.io\",\"kind\":\"VerticalPodAutoscaler\",\"namespace\":\"shop\",\"name\":\"dead\"},\"message\":\"Its target, Deployment gone, does not exist, so it controls nothing.\",\"fix\":\"Delete the VPA, or point spec.targetRef at a workload that exists.\",\"since\":\"2027-01-02T18:11:15.923Z\"}]","notes":"{}"}
{"route":"vpas","cluster":"old","store":"783ac82785a85746","namespace":"*","sent_ms":1798913479075,"items":"[]","notes":"{}"}
{"route":"vpas","cluster":"old","store":"783ac82785a85746","namespace":"emptied","sent_ms":1798913480091,"items":"[]","notes":"{}"}
{"route":"vpas","cluster":"old","store":"783ac82785a85746","namespace":"shop","sent_ms":1798913480091,"items":"[{\"group\":\"autoscaling.k8s.io\",\"kind\":\"VerticalPodAutoscaler\",\"namespace\":\"shop\",\"name\":\"dead\",\"target\":{\"group\":\"apps\",\"kind\":\"Deployment\",\"namespace\":\"shop\",\"name\":\"gone\"},\"mode\":\"Recreate\",\"active\":true,\"created\":\"2027-01-02T18:11:15.000Z\",\"recommendation\":null},{\"group\":\"autoscaling.k8s.io\",\"kind\":\"VerticalPodAutoscaler\",\"namespace\":\"shop\",\"name\":\"web\",\"target\":{\"group\":\"apps\",\"kind\":\"Deployment\",\"namespace\":\"shop\",\"name\":\"web\"},\"mode\":\"Initial\",\"active\":true,\"created\":\"2027-01-02T18:11:15.000Z\",\"recommendation\":{\"containerRecommendations\":[{\"containerName\":\"app\",\"target\":{\"cpu\":\"102m\",\"memory\":\"200015838\"},\"lowerBound\":{\"cpu\":\"104m\",\"memory\":\"200031676\"},\"upperBound\":{\"cpu\":\"106m\",\"memory\":\"200047514\"},\"uncappedTarget\":{\"cpu\":\"102m\",\"memory\":\"200015838\"}}]}}]","notes":"{}"};

INSERT INTO heartbeats FORMAT JSONEachRow
{"cluster":"old","store":"783ac82785a85746","sent_ms":1798913482099,"stale_after_seconds":10,"release":"0.1.0","began_ms":1798913475829,"synced":1,"seq":73,"contact_ms":1798913481182,"shipped_seq":73,"shipped_ms":1798913482098,"answers_since_ms":1798913479075,"details":"{\"clusterUid\":\"u\",\"namespaces\":[],\"kinds\":[[{\"group\":\"\",\"kind\":\"Event\"},[]],[{\"group\":\"\",\"kind\":\"LimitRange\"},[]],[{\"group\":\"\",\"kind\":\"Node\"},[]],[{\"group\":\"\",\"kind\":\"Pod\"},[]],[{\"group\":\"\",\"kind\":\"ReplicationController\"},[]],[{\"group\":\"\",\"kind\":\"ResourceQuota\"},[]],[{\"group\":\"apiextensions.k8s.io\",\"kind\":\"CustomResourceDefinition\"},[]],[{\"group\":\"apps\",\"kind\":\"DaemonSet\"},[]],[{\"group\":\"apps\",\"kind\":\"Deployment\"},[]],[{\"group\":\"apps\",\"kind\":\"ReplicaSet\"},[]],[{\"group\":\"apps\",\"kind\":\"StatefulSet\"},[]],[{\"group\":\"autoscaling\",\"kind\":\"HorizontalPodAutoscaler\"},[]],[{\"group\":\"autoscaling.k8s.io\",\"kind\":\"VerticalPodAutoscaler\"},[]],[{\"group\":\"autoscaling.katalyst.kubewharf.io\",\"kind\":\"KatalystVerticalPodAutoscaler\"},[]],[{\"group\":\"batch\",\"kind\":\"CronJob\"},[]],[{\"group\":\"batch\",\"kind\":\"Job\"},[]],[{\"group\":\"cluster.x-k8s.io\",\"kind\":\"Machine\"},[]],[{\"group\":\"cluster.x-k8s.io\",\"kind\":\"MachineDeployment\"},[]],[{\"group\":\"cluster.x-k8s.io\",\"kind\":\"MachinePool\"},[]],[{\"group\":\"cluster.x-k8s.io\",\"kind\":\"MachineSet\"},[]],[{\"group\":\"policy\",\"kind\":\"PodDisruptionBudget\"},[]]],\"classes\":{\"changes\":\"2027-01-02T18:11:15.829Z\",\"pods\":\"2027-01-02T18:11:15.829Z\",\"recommendations\":\"2027-01-02T18:11:15.829Z\"},\"answered\":{\"findings\":\"2027-01-02T18:11:22.099Z\",\"vpas\":\"2027-01-02T18:11:22.099Z\",\"workloads\":\"2027-01-02T18:11:22.099Z\"},\"errors\":[]}"};
