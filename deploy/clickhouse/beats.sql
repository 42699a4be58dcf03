-- A service sends its heartbeats here. One is refused if the one before it is gone, which is how a service
-- that may only insert learns that this database was replaced, or restored from a backup.

CREATE TABLE IF NOT EXISTS beats${on_cluster} AS heartbeats ENGINE = Null;

CREATE MATERIALIZED VIEW IF NOT EXISTS checked_beats${on_cluster} TO heartbeats
DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT arriving.*
FROM beats AS arriving
GLOBAL LEFT JOIN (SELECT cluster, store, beat AS held FROM heartbeats FINAL) AS standing
    ON arriving.cluster = standing.cluster AND arriving.store = standing.store
WHERE NOT throwIf(arriving.beat > ifNull(held, 0) + 1, 'the heartbeat before this one is gone');
