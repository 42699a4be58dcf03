{{- $manager := .Values.tls.certManager | default dict }}
{{- if and .Values.tls.enabled $manager.enabled }}
{{- if .Values.tls.secret }}
{{- fail "give tls.secret or tls.certManager, not both: cert-manager would overwrite that Secret" }}
{{- end }}
{{- $name := include "vpa-index.name" . }}
{{- if not $manager.issuerRef }}
# A CA of its own outlasts the service's certificate, so a renewal breaks no caller's trust.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "vpa-index.metadataWith" (list . "-self-signed" dict) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "vpa-index.metadataWith" (list . "-ca" dict) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h0m0s
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "vpa-index.tlsSecret" . }}
  dnsNames: {{ include "vpa-index.dnsNames" . }}
  issuerRef: {{ $manager.issuerRef | default (dict "name" $name) | toJson }}
{{- end }}
