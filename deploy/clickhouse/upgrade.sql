-- Gives the tables of an earlier release the columns of tables.sql. No row is rewritten.

ALTER TABLE log${table_suffix}${on_cluster}
    ADD COLUMN IF NOT EXISTS base_version UInt64 CODEC(ZSTD),
    ADD COLUMN IF NOT EXISTS base_ms UInt64 CODEC(ZSTD);

ALTER TABLE answers${table_suffix}${on_cluster}
    MODIFY COLUMN sent_ms DEFAULT ${same_version},
    ADD COLUMN IF NOT EXISTS clock_ms UInt64 DEFAULT sent_ms;

ALTER TABLE heartbeats${table_suffix}${on_cluster}
    MODIFY COLUMN sent_ms DEFAULT ${same_version},
    ADD COLUMN IF NOT EXISTS clock_ms UInt64 DEFAULT sent_ms,
    ADD COLUMN IF NOT EXISTS beat UInt64;
