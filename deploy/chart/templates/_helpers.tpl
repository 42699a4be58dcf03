{{/* Short enough for the labels that a StatefulSet derives from it. */}}
{{- define "vpa-index.name" -}}
{{- ternary .Release.Name (printf "%s-vpa-index" .Release.Name) (contains "vpa-index" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where two releases of one name must not collide. */}}
{{- define "vpa-index.globalName" -}}
{{ include "vpa-index.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "vpa-index.selector" -}}
app.kubernetes.io/name: vpa-index
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "vpa-index.labels" -}}
{{ include "vpa-index.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "vpa-index.metadata" -}}
name: {{ include "vpa-index.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "vpa-index.labels" . | nindent 2 }}
{{- end }}

{{- define "vpa-index.scheme" -}}
{{ ternary "https" "http" .Values.tls.enabled }}
{{- end }}

{{- define "vpa-index.servicePort" -}}
{{ ternary 443 80 .Values.tls.enabled }}
{{- end }}

{{- define "vpa-index.host" -}}
{{ include "vpa-index.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "vpa-index.tlsSecret" -}}
{{ .Values.tls.secret | default (printf "%s-tls" (include "vpa-index.name" .)) }}
{{- end }}

{{/* Empty unless an API server calls. With --reuse-values, `audit` may be absent. */}}
{{- define "vpa-index.isCalled" -}}
{{ if or .Values.webhook.enabled (.Values.audit).enabled }}true{{ end }}
{{- end }}
