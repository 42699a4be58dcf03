{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "vpa-index.metadataWith" (list . "" $monitor.labels) | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "vpa-index.selector" . | nindent 6 }}
      app.kubernetes.io/component: pods
  endpoints:
    - port: {{ include "vpa-index.scheme" . }}
      scheme: {{ include "vpa-index.scheme" . }}
      interval: {{ $monitor.interval }}
      {{- range $field := list "scrapeTimeout" "relabelings" "metricRelabelings" }}
      {{- with get $monitor $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      # A VPA's series, and a finding's, keep their own namespace.
      honorLabels: true
      {{- if $monitor.credentials }}
      authorization:
        credentials: {{ toJson $monitor.credentials }}
      {{- else if eq .Values.auth.mode "kubernetes" }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- else if eq .Values.auth.mode "token" }}
      {{- fail "with auth.mode=token, the ServiceMonitor needs serviceMonitor.credentials" }}
      {{- end }}
      {{- if .Values.tls.enabled }}
      tlsConfig:
        serverName: {{ include "vpa-index.host" . }}
        ca:
          secret: {name: {{ include "vpa-index.tlsSecret" . }}, key: ca.crt}
      {{- end }}
{{- end }}
