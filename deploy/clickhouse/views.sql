-- What commands, Grafana and people read.

-- Every store that has shipped. One leads for its cluster: the oldest that is fresh and in sync, or else the last heard from.
CREATE OR REPLACE VIEW replicas${on_cluster} AS
SELECT
    * EXCEPT (clock_ms, beat) REPLACE (clock_ms AS sent_ms),
    received + stale_after_seconds < now() AS stale,
    -- Its events are here up to this time. One that its clock put in the future counts only up to their arrival.
    least(contact_ms, shipped_ms, toUInt64(received) * 1000 + 999) AS whole_until_ms,
    1 = row_number() OVER (
        PARTITION BY cluster ORDER BY if(stale, received, now()) DESC, synced DESC, began_ms, store
    ) AS leads
FROM heartbeats FINAL;

-- The spans between a cluster's stores, as after the loss of a volume. No store can log those itself.
CREATE OR REPLACE VIEW outages${on_cluster} AS
SELECT cluster, store, since_ms, began_ms AS until_ms
FROM (
    SELECT cluster, store, began_ms, max(if(stale, whole_until_ms, bitNot(toUInt64(0)))) OVER (
        PARTITION BY cluster ORDER BY began_ms, store ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS since_ms
    FROM replicas WHERE began_ms > 0
)
WHERE since_ms > 0 AND since_ms < began_ms;

-- An inferred edit sums up a span of resourceVersions, of which another replica may have logged some or all.
-- Here each stands beside what was logged in its span. Rows are placed by version, and then by precedence.
CREATE OR REPLACE VIEW inferred_spans${on_cluster} AS
SELECT
    class, cluster, api_group, kind, namespace, name, time_ms, store, place, JSONExtractArrayRaw(changes) AS summed,
    (seq, version, message, uid, resource_version, manager, user, impersonated_by, recommendation, details) AS rest,
    arrayFlatten(arrayMap(
        row -> JSONExtractArrayRaw(row.2), arrayReverseSort(groupUniqArrayIf((other_place, other_changes), other_place < place))
    )) AS newest_first,
    groupUniqArrayIf(other_store, other_place < place AND other_store != store) AS witnesses,
    max(other_place < place AND other_place.1 = place.1) AS is_end_logged,
    -- These had a gap in the span too, and their own inferred edit leaves out what this one has.
    groupUniqArrayIf(other_store, other_place > place AND other_base > 0 AND other_base < place.1) AS interrupted
FROM (
    SELECT
        class, cluster, api_group, kind, namespace, name, uid,
        time_ms AS other_ms, store AS other_store, changes AS other_changes, base_version AS other_base,
        (toUInt64OrZero(resource_version), base_version > 0, bitNot(precedence), store) AS other_place
    FROM log WHERE class != 'recommendations' AND type = 'Modified'
) AS other
INNER JOIN (
    SELECT *, (toUInt64OrZero(resource_version), true, bitNot(precedence), store) AS place
    FROM log WHERE class != 'recommendations' AND base_version > 0
) AS edit USING (class, cluster, api_group, kind, namespace, name, uid)
-- After an etcd restore, a version in the span may also have been used before the span began.
WHERE other_place = place OR other_place.1 > base_version AND other_ms >= base_ms
GROUP BY class, cluster, api_group, kind, namespace, name, time_ms, store, place, changes, rest;

-- Each inferred edit with the changes that no other row has, unless that leaves none.
-- No lambda here names a large array, since ClickHouse would copy that for each element.
CREATE OR REPLACE VIEW inferred_edits${on_cluster} AS
SELECT
    class, cluster, api_group, kind, namespace, name, time_ms, store, rest,
    if(empty(summed), '', concat('[', arrayStringConcat(unlogged, ','), ']')) AS changes
FROM (
    SELECT *, arrayFilter(
        (change, outcome, list) -> outcome = 1 AND NOT (
            is_seen_out AND list <= lists_touched
            AND (match(JSONExtractString(change, 'path'), '/[0-9]+(/|$)') OR JSONType(change, 'to') = 'Array')
        ),
        summed,
        -- This is 2 for a change that ends where the last logged change of its field did.
        arraySlice(arrayEnumerateUniq(arrayMap(
            change -> (JSONExtractString(change, 'path'), JSONExtractRaw(change, 'to')), arrayConcat(latest, summed)
        )), length(latest) + 1),
        arraySlice(lists, length(latest) + 1)
    ) AS unlogged
    FROM (
        SELECT
            * EXCEPT (newest_first, whole_until),
            arrayFilter(
                (change, nth) -> nth = 1,
                newest_first, arrayEnumerateUniq(arrayMap(change -> JSONExtractString(change, 'path'), newest_first))
            ) AS latest,
            -- Each change's outermost list gets a number, and those of the logged changes get the lowest.
            arrayEnumerateDense(arrayMap(
                change -> replaceRegexpOne(JSONExtractString(change, 'path'), '/[0-9]+(/.*)?$', ''), arrayConcat(latest, summed)
            )) AS lists,
            arrayMax(arrayResize(lists, length(latest))) AS lists_touched,
            -- A replica that saw the span out has also logged what cannot be compared here: a list that it saw
            -- change in other steps, and a recommendation or a workload's status, which are in another class.
            is_end_logged
                OR arrayExists(witness -> whole_until[witness] >= time_ms AND NOT has(interrupted, witness), witnesses) AS is_seen_out
        FROM inferred_spans AS span
        LEFT JOIN (
            SELECT cluster, mapFromArrays(groupArray(store), groupArray(whole_until_ms)) AS whole_until FROM replicas GROUP BY cluster
        ) AS reach USING cluster
    )
)
WHERE multiIf(
    empty(summed), NOT is_end_logged,
    is_seen_out AND class = 'changes' AND length(unlogged) < length(summed), NOT arrayAll(
        change -> startsWith(JSONExtractString(change, 'path'), if(endsWith(kind, 'VerticalPodAutoscaler'), '/status/recommend', '/status/')),
        unlogged
    ),
    notEmpty(unlogged)
);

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
    WHERE (kind != 'Finding' OR api_group != 'vpa-index') AND base_version = 0${prune_first}
    UNION ALL
    SELECT
        class, cluster, api_group, kind, namespace, name, time_ms, rest.1, 'Modified', store, rest.2, 'inferred', '', rest.3, '',
        rest.4, rest.5, rest.6, rest.7, rest.8, changes, rest.9, rest.10
    FROM inferred_edits
    UNION ALL
    -- Each replica dates a finding by its own clock, so an opening counts only after a closing, and the reverse,
    -- a change only after another one, or any after an outage. A window function would say that more simply, but no
    -- filter gets past one.
    SELECT class, cluster, api_group, kind, namespace, name, untuple(event)
    FROM (
        SELECT
            class, cluster, api_group, kind, namespace, name,
            arraySort(groupArray((
                time_ms, seq, type, store, version, seen, severity, message, object, '', '', '', '', '', changes, '', details
            ))) AS sent
        FROM log FINAL
        WHERE class = 'changes' AND kind = 'Finding' AND api_group = 'vpa-index'
        GROUP BY class, cluster, api_group, kind, namespace, name
    ) AS finding
    GLOBAL LEFT JOIN (SELECT cluster, groupArray(until_ms) AS ends FROM outages GROUP BY cluster) AS outage USING cluster
    ARRAY JOIN arrayCompact(it -> (it.3, it.15, arrayCount(until_ms -> until_ms <= it.1, ends)), sent) AS event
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
WHERE route != 'namespaces' AND sent_ms >= answers_since_ms AND (
    (cluster, store, route) GLOBAL NOT IN (SELECT cluster, store, namespace FROM answers WHERE route = 'namespaces')
    OR (cluster, store, route, namespace) GLOBAL IN (
        SELECT cluster, store, namespace, arrayJoin(JSONExtract(items, 'Array(String)'))
        FROM answers FINAL WHERE route = 'namespaces'
    )
);

-- Why the three views below may lack rows, or be out of date.
CREATE OR REPLACE VIEW unknown${on_cluster} AS
SELECT cluster, stale, route, if(answer.namespace = '*', '', answer.namespace) AS namespace, cause
FROM current_answers AS answer
ARRAY JOIN arrayPushBack(JSONExtract(notes, 'unknown', 'Array(String)'), JSONExtractString(notes, 'error')) AS cause
WHERE cause != ''
UNION ALL
SELECT cluster, stale, route, '', multiIf(
    JSONHas(details, 'unanswered', route), JSONExtractString(details, 'unanswered', route),
    (cluster, route) GLOBAL NOT IN (SELECT cluster, route FROM current_answers WHERE namespace = '*'), 'the fleet holds no answer of it',
    stale, 'it is stale',
    NOT synced, 'its service is not in sync with it',
    ''
) AS cause
FROM clusters ARRAY JOIN ['findings', 'vpas', 'workloads'] AS route
WHERE cause != '';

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
    ${schema} AS version,
    ${cluster} AS on_cluster,
    ${changes_days} AS changes_days,
    ${pods_days} AS pods_days,
    ${recommendations_days} AS recommendations_days;
