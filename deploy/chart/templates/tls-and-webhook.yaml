{{- /* One file, because a certificate that is made here is needed in several objects. */}}
{{- $name := include "vpa-index.name" . }}
{{- $isManaged := (.Values.tls.certManager).enabled }}
{{- $ca := .Values.webhook.caBundle | default .Values.tls.ca | default "" | b64enc }}
{{- if and .Values.tls.enabled (not .Values.tls.secret) (not $isManaged) }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (include "vpa-index.tlsSecret" .)).data }}
{{- if not $data }}
{{- $authority := genCA (printf "%s-ca" $name) 3650 }}
{{- $names := include "vpa-index.dnsNames" . | fromJsonArray }}
{{- $certificate := genSignedCert $name (list "127.0.0.1") $names 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
{{- $ca = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "vpa-index.metadataWith" (list . "-tls" dict) | nindent 2 }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}

{{- if and .Values.tls.enabled $ca }}
---
# For those who may not read the Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vpa-index.metadataWith" (list . "-ca" dict) | nindent 2 }}
data:
  ca.crt: {{ b64dec $ca | quote }}
{{- end }}

{{- $key := "" }}
{{- if include "vpa-index.isCalled" . }}
{{- if and $isManaged (not .Values.webhook.key) }}
{{- fail "with tls.certManager, set webhook.key, as from `openssl rand -hex 20`: one that the chart made would differ each time" }}
{{- end }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-webhook" $name) | dig "data" "key" "" | b64dec }}
{{- $key = .Values.webhook.key | default $kept | default (randAlphaNum 40 | lower) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "vpa-index.metadataWith" (list . "-webhook" dict) | nindent 2 }}
data:
  key: {{ b64enc $key }}
{{- end }}

{{- if .Values.webhook.enabled }}
{{- if not .Values.tls.enabled }}
{{- fail "webhook.enabled needs tls.enabled: an API server only calls HTTPS" }}
{{- end }}
{{- $annotations := merge dict (.Values.webhook.annotations | default dict) }}
{{- if and $isManaged (not $ca) }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- end }}
{{- if not (or $ca $annotations) }}
{{- fail "with tls.secret, the webhook needs webhook.caBundle, or webhook.annotations that have it injected" }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "vpa-index.globalName" . }}
  labels:
    {{- include "vpa-index.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: {{ include "vpa-index.host" . }}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    # An allowed write is noted, and holds its target for a moment, unless the request is a dry run.
    sideEffects: NoneOnDryRun
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace | quote }}
        port: {{ include "vpa-index.servicePort" . }}
        path: /v1/admission/{{ $key }}
      {{- with $ca }}
      caBundle: {{ . }}
      {{- end }}
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
    # A deletion is never denied. Having seen it, the webhook knows who made it, and lets a successor in.
    rules:
      - apiGroups: [autoscaling.k8s.io]
        apiVersions: ["*"]
        resources: [verticalpodautoscalers]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [autoscaling.katalyst.kubewharf.io]
        apiVersions: ["*"]
        resources: [katalystverticalpodautoscalers]
        operations: [CREATE, UPDATE, DELETE]
{{- end }}
