{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $peers := list (dict "podSelector" (dict "matchLabels" (include "vpa-index.selector" . | fromYaml))) | toJson }}
{{- $apiServers := list }}
{{- range $policy.apiServerCidrs }}
{{- $apiServers = append $apiServers (dict "ipBlock" (dict "cidr" .)) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "vpa-index.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with $policy.from }}
    - ports: [{port: {{ $.Values.containerPort }}}]
      from: {{ toJson . }}
    {{- end }}
    {{- if .Values.serviceMonitor.enabled }}
    - ports: [{port: {{ $.Values.containerPort }}}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Values.serviceMonitor.prometheusNamespace }}
    {{- end }}
    {{- if (.Values.ingress).enabled }}
    - ports: [{port: {{ $.Values.containerPort }}}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ required "with the NetworkPolicy, ingress.enabled needs ingress.controllerNamespace" .Values.ingress.controllerNamespace | quote }}
    {{- end }}
    {{- if include "vpa-index.hasPeers" . }}
    - ports: [{port: {{ $.Values.containerPort }}}]
      from: {{ $peers }}
    {{- end }}
    {{- if (.Values.backup).enabled }}
    - ports: [{port: {{ $.Values.containerPort }}}]
      from:
        - podSelector:
            matchLabels:
              {{- include "vpa-index.backupSelector" . | nindent 14 }}
    {{- end }}
    {{- if include "vpa-index.isCalled" . }}
    # Shutting the API server out would go unnoticed, because the webhook fails open.
    - ports: [{port: {{ $.Values.containerPort }}}]
      {{- with $apiServers }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  egress:
    - ports:
        {{- range $policy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
      {{- with $apiServers }}
      to: {{ toJson . }}
      {{- end }}
    {{- $export := .Values.export }}
    {{- with $export.url }}
    {{- $url := urlParse . }}
    {{- $port := regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary 443 80) }}
    - ports: [{port: {{ $export.targetPort | default $port | int }}}]
      {{- with $export.to }}
      to: {{ toJson . }}
      {{- end }}
    {{- end }}
    {{- if include "vpa-index.hasPeers" . }}
    - ports: [{port: {{ $.Values.containerPort }}}]
      to: {{ $peers }}
    {{- end }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
