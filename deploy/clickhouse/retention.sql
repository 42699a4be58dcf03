-- Only when the retention changes, since this reads every row's time.

ALTER TABLE log${local}${on_cluster} MODIFY TTL ${log_ttl};
