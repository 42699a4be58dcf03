{{/* Helm drops a value that is left empty, such as `audit:`. Hence the likes of (.Values.audit).enabled. */}}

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
{{- $own := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service }}
{{- merge (include "vpa-index.selector" . | fromYaml) $own (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* Takes the root, what to add to the name, and further labels. */}}
{{- define "vpa-index.metadataWith" -}}
{{- $root := index . 0 -}}
name: {{ include "vpa-index.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- merge dict (index . 2 | default dict) (include "vpa-index.labels" $root | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- define "vpa-index.metadata" -}}
{{ include "vpa-index.metadataWith" (list . "" dict) }}
{{- end }}

{{- define "vpa-index.image" -}}
{{- with .Values.image }}
{{- $version := ternary (printf ":%v" (.tag | default $.Chart.AppVersion)) (printf "@%s" .digest) (empty .digest) }}
{{- print .repository $version | quote }}
{{- end }}
{{- end }}

{{/* What the service's pods and the backup's have in common. */}}
{{- define "vpa-index.podSettings" -}}
# They would be named VPA_INDEX_*, as the flags' variables are.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
  # Otherwise each mount would open the data folder to the group.
  fsGroupChangePolicy: OnRootMismatch
  {{- with .Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "vpa-index.containerSettings" -}}
image: {{ include "vpa-index.image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Not the service's name, or its Services and its StatefulSet would select the backup's pods too. */}}
{{- define "vpa-index.backupSelector" -}}
app.kubernetes.io/name: vpa-index-backup
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A size such as 10GiB, 12Gi or 500M, in bytes. It is 0 for any other form. */}}
{{- define "vpa-index.bytes" -}}
{{- $text := toString . | lower | nospace | trimSuffix "b" }}
{{- $number := regexFind "^[0-9.]+" $text }}
{{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "p" 1e15 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 "pi" 1125899906842624 }}
{{- mulf (float64 $number) (get $units (trimPrefix $number $text) | default 0) | int64 }}
{{- end }}

{{- define "vpa-index.scheme" -}}
{{ ternary "https" "http" .Values.tls.enabled }}
{{- end }}

{{- define "vpa-index.servicePort" -}}
{{ (.Values.service).port | default (ternary 443 80 .Values.tls.enabled) }}
{{- end }}

{{- define "vpa-index.host" -}}
{{ include "vpa-index.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "vpa-index.tlsSecret" -}}
{{ .Values.tls.secret | default (printf "%s-tls" (include "vpa-index.name" .)) }}
{{- end }}

{{/* As a JSON list. `localhost` is for kubectl port-forward. */}}
{{- define "vpa-index.dnsNames" -}}
{{ list (include "vpa-index.host" .) (printf "*.%s-pods.%s.svc" (include "vpa-index.name" .) .Release.Namespace) "localhost" | toJson }}
{{- end }}

{{/* Empty unless an API server calls. */}}
{{- define "vpa-index.isCalled" -}}
{{ if or .Values.webhook.enabled (.Values.audit).enabled }}true{{ end }}
{{- end }}

{{- define "vpa-index.hasPeers" -}}
{{ if gt (int .Values.replicas) 1 }}true{{ end }}
{{- end }}

{{/* Takes the root and a replica's number. */}}
{{- define "vpa-index.replicaUrl" -}}
{{- $root := index . 0 }}
{{- $name := include "vpa-index.name" $root -}}
{{ include "vpa-index.scheme" $root }}://{{ $name }}-{{ index . 1 }}.{{ $name }}-pods.{{ $root.Release.Namespace }}.svc:{{ $root.Values.containerPort }}
{{- end }}

{{/* Where a pod of the release finds a token for the service. Empty with auth.mode none. */}}
{{- define "vpa-index.tokenFile" -}}
{{ get (dict "kubernetes" "/var/run/secrets/kubernetes.io/serviceaccount/token" "token" "/secrets/auth/tokens") .Values.auth.mode }}
{{- end }}
