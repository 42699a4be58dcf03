{{- if .Values.alerts.enabled }}
{{- $service := printf `service="%s-pods"` (include "vpa-index.name" .) }}
{{- $own := printf `namespace="%s", %s` .Release.Namespace $service }}
{{- /* These series have the finding's namespace in the place of the release's. */}}
{{- $rules := .Files.Get "alerts.yaml" }}
{{- range list "namespace_findings{" "harms{" }}
{{- $rules = replace (print . `job="vpa-index"`) (print . $service) $rules }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "vpa-index.metadataWith" (list . "" .Values.alerts.labels) | nindent 2 }}
spec:
  {{- $rules | replace `job="vpa-index"` $own | trim | nindent 2 }}
{{- end }}
