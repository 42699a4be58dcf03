# A Prometheus rule file. The chart narrows each job selector to its own release.
groups:
  - name: vpa-index
    rules:
      - alert: VpaIndexDown
        expr: up{job="vpa-index"} == 0 or absent(up{job="vpa-index"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: vpa-index cannot be scraped.
          description: If it is down, its history will have a gap, and its webhook lets everything through. Look at its pod and its log.
      - alert: VpaIndexNotSynced
        expr: vpa_index_synced{job="vpa-index"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: vpa-index is not current.
          description: "{{ $labels.pod }} answers from old data. `vpa-index status` names the kind and the cause."
      - alert: VpaIndexStoreStalled
        expr: vpa_index_store_stalled{job="vpa-index"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: vpa-index cannot write, so changes go unrecorded.
          description: "The volume of {{ $labels.pod }} is full or failing. `vpa-index status` has the error."
      - alert: VpaIndexClockOff
        expr: vpa_index_clock_off{job="vpa-index"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The clock of vpa-index or of the API server is off.
          description: "`vpa-index status` on {{ $labels.pod }} says which, and by how much."
      - alert: VpaIndexOverDiskCap
        expr: vpa_index_store_disk_bytes{job="vpa-index"} > vpa_index_store_max_disk_bytes{job="vpa-index"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: vpa-index cannot keep its store under the cap.
          description: "Raise maxDisk and the size of the volume of {{ $labels.pod }}."
      - alert: VpaIndexHistoryCapped
        expr: vpa_index_history_capped{job="vpa-index"} == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: vpa-index keeps less history than its retention asks for.
          description: "The disk cap has cut the {{ $labels.class }} of {{ $labels.pod }}. `vpa-index status` names the namespaces."
      - alert: VpaIndexHistoryLost
        expr: vpa_index_history_lost_spans{job="vpa-index"} > (vpa_index_history_lost_spans{job="vpa-index"} offset 1h)
        labels: {severity: warning}
        annotations:
          summary: vpa-index has lost a span of history to damage.
          description: "Check the volume of {{ $labels.pod }}. `vpa-index status` has the span, and a backup may still have its {{ $labels.class }}."
      - alert: VpaIndexFrequentGaps
        expr: increase(vpa_index_gaps_total{job="vpa-index"}[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: vpa-index keeps losing a watch.
          description: "The history of {{ $labels.kind }} has several gaps in the last hour. Look at the API server's restarts."
      - alert: VpaIndexSettingsInvalid
        expr: vpa_index_config_error{job="vpa-index"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: vpa-index refuses the settings in its ConfigMap.
          description: The last good ones are in force. `vpa-index status` names the field.
      - alert: VpaIndexKindForbidden
        expr: vpa_index_forbidden_dependency{job="vpa-index"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: vpa-index may not read a kind that a VPA depends on.
          description: "Without {{ $labels.kind }}, a dead VPA can go uncounted. Let it list and watch that kind; the chart does so for those in customOwners."
      - alert: VpaIndexExportFailing
        expr: vpa_index_export_failing{job="vpa-index"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: vpa-index cannot ship to the fleet's ClickHouse.
          description: "The cause on {{ $labels.pod }} is {{ $labels.cause }}, and `vpa-index status` has the error. Its log keeps the events meanwhile."
      - alert: VpaIndexExportBehind
        expr: vpa_index_export_lag_seconds{job="vpa-index"} > 900
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The fleet's copy of the log is behind.
          description: "{{ $labels.pod }} is {{ $value | humanizeDuration }} behind. What it prunes before shipping it becomes a gap. `vpa-index status` has the export's error."
      - alert: VpaIndexPeerFailing
        expr: vpa_index_peer_state{job="vpa-index", state=~"Unreachable|Refused"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A replica of vpa-index cannot use its peer, so an outage would leave a gap.
          description: "For {{ $labels.pod }}, {{ $labels.peer }} is {{ $labels.state }}. `vpa-index status` has the error."
      - alert: VpaHarmsPods
        expr: max by (namespace, reason) (vpa_index_harms{job="vpa-index"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Pods are suffering under a VPA, or VPA is down.
          description: "The reason is {{ $labels.reason }}. `vpa-index findings {{ with $labels.namespace }}-n {{ . }}{{ else }}-A{{ end }}` has the cause and the fix."
      - alert: VpaMisconfigured
        expr: max by (reason) (vpa_index_findings{job="vpa-index", severity="error"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A VPA or a node group does nothing, or does harm.
          description: "There are {{ $value }} errors of reason {{ $labels.reason }}. `vpa-index findings -A` lists them, each with its fix."
      - alert: VpaMisconfiguredInNamespace
        expr: max by (namespace, reason) (vpa_index_namespace_findings{job="vpa-index", severity="error"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A VPA or a node group of this namespace does nothing, or does harm.
          description: "There are {{ $value }} errors of reason {{ $labels.reason }}. `vpa-index findings -n {{ $labels.namespace }}` lists them, each with its fix."
