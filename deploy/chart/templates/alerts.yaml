{{- if .Values.alerts.enabled }}
{{- $own := printf `namespace="%s", service="%s-pods"` .Release.Namespace (include "vpa-index.name" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "alerts.yaml" | replace `job="vpa-index"` $own | trim | nindent 2 }}
{{- end }}
