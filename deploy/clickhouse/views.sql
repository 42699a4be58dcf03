-- What commands, Grafana and people read.

-- Every store that has shipped. One leads for its cluster: the oldest that is fresh and in sync, or else the last heard from.
CREATE OR REPLACE VIEW replicas${on_cluster} AS
SELECT
    *,
    received + stale_after_seconds < now() AS stale,
    1 = row_number() OVER (
        PARTITION BY cluster ORDER BY if(stale, received, now()) DESC, synced DESC, began_ms, store
    ) AS leads
FROM heartbeats FINAL;

-- The spans between a cluster's stores, as after the loss of a volume. No store can log those itself.
CREATE OR REPLACE VIEW outages${on_cluster} AS
SELECT cluster, store, since_ms, began_ms AS until_ms
FROM (
    SELECT cluster, store, began_ms, max(if(stale, least(contact_ms, shipped_ms), bitNot(toUInt64(0)))) OVER (
        PARTITION BY cluster ORDER BY began_ms, store ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS since_ms
    FROM replicas WHERE began_ms > 0
)
WHERE since_ms > 0 AND since_ms < began_ms;

-- Each event once, however often and by whichever replica it was sent.
CREATE OR REPLACE VIEW events${on_cluster} AS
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
    WHERE kind != 'Finding' OR api_group != 'vpa-index'${prune_first}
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
        toLowCardinality(''), '', until_ms, 0, 'Gap', store, ${version}, 'live', '',
        concat('no service was shipping since ', since, ', so changes may have been missed (StoreReplaced)'),
        '', '', '', '', '', '', '', '', concat('{"gap":{"reason":"StoreReplaced","since":"', since, '"}}')
    FROM (SELECT *, formatDateTime(toDateTime(intDiv(since_ms, 1000)), '%FT%TZ', 'UTC') AS since FROM outages)
);

CREATE OR REPLACE VIEW clusters${on_cluster} AS
SELECT * EXCEPT leads FROM replicas WHERE leads;

CREATE OR REPLACE VIEW current_answers${on_cluster} AS
SELECT route, cluster, stale, namespace, items, notes
FROM (SELECT * FROM answers FINAL) AS answer
GLOBAL INNER JOIN (SELECT cluster, store, stale, answers_since_ms FROM clusters) AS leader USING (cluster, store)
WHERE sent_ms >= answers_since_ms;

-- In these three, `item` is the JSON of the HTTP API.
CREATE OR REPLACE VIEW findings${on_cluster} AS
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

CREATE OR REPLACE VIEW vpas${on_cluster} AS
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
CREATE OR REPLACE VIEW workloads${on_cluster} AS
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
CREATE OR REPLACE VIEW setup${on_cluster} AS
SELECT
    ${version} AS version,
    ${cluster} AS on_cluster,
    ${changes_days} AS changes_days,
    ${pods_days} AS pods_days,
    ${recommendations_days} AS recommendations_days;
