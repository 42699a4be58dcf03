apiVersion: v1
kind: Service
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
spec:
  # Sequence numbers and page tokens belong to one replica.
  sessionAffinity: ClientIP
  selector:
    {{- include "vpa-index.selector" . | nindent 4 }}
  ports:
    - name: {{ include "vpa-index.scheme" . }}
      port: {{ include "vpa-index.servicePort" . }}
      targetPort: api
---
# Gives each replica a name of its own, and lets Prometheus watch a first sync.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "vpa-index.name" . }}-pods
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "vpa-index.labels" . | nindent 4 }}
    app.kubernetes.io/component: pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "vpa-index.selector" . | nindent 4 }}
  ports:
    - name: {{ include "vpa-index.scheme" . }}
      port: 8080
      targetPort: api
