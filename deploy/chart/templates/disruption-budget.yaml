{{- if include "vpa-index.hasPeers" . }}
# A replica is ready only once it has caught up, so a drain leaves one that has seen everything.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "vpa-index.selector" . | nindent 6 }}
{{- end }}
