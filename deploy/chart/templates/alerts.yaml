{{- if .Values.alerts.enabled }}
{{- $service := printf `service="%s-pods"` (include "vpa-index.name" .) }}
{{- $own := printf `namespace="%s", %s` .Release.Namespace $service }}
{{- /* This series has the finding's namespace in the place of the release's. */}}
{{- $rules := .Files.Get "alerts.yaml" | replace `namespace_findings{job="vpa-index"` (print "namespace_findings{" $service) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "vpa-index.metadataWith" (list . "" .Values.alerts.labels) | nindent 2 }}
spec:
  {{- $rules | replace `job="vpa-index"` $own | trim | nindent 2 }}
{{- end }}
