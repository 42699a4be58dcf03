{{- with .Values.settings }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vpa-index.metadata" $ | nindent 2 }}
data:
  settings: |
    {{- toYaml . | nindent 4 }}
{{- end }}
