{{- $service := .Values.service | default dict }}
apiVersion: v1
kind: Service
metadata:
  {{- include "vpa-index.metadataWith" (list . "" $service.labels) | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  {{- range $field := list "ipFamilyPolicy" "ipFamilies" "loadBalancerSourceRanges" }}
  {{- with get $service $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  # Sequence numbers and page tokens belong to one replica.
  sessionAffinity: ClientIP
  selector:
    {{- include "vpa-index.selector" . | nindent 4 }}
  ports:
    - name: {{ include "vpa-index.scheme" . }}
      port: {{ include "vpa-index.servicePort" . }}
      targetPort: api
      {{- with $service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
---
# Gives each replica a name of its own, and lets Prometheus watch a first sync.
apiVersion: v1
kind: Service
metadata:
  {{- include "vpa-index.metadataWith" (list . "-pods" (dict "app.kubernetes.io/component" "pods")) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "vpa-index.selector" . | nindent 4 }}
  ports:
    - name: {{ include "vpa-index.scheme" . }}
      port: {{ $.Values.containerPort }}
      targetPort: api
