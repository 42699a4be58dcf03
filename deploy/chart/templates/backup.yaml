{{- $backup := .Values.backup | default dict }}
{{- if $backup.enabled }}
{{- $name := include "vpa-index.name" . }}
{{- $own := printf "%s-backup" $name }}
{{- $metadata := include "vpa-index.metadataWith" (list . "-backup" dict) }}
{{- $mode := .Values.auth.mode }}
{{- /* Each replica numbers its events its own way, so the backup is always of the first. A tls.secret may hold only the Service's name. */}}
{{- $url := printf "%s://%s:%s" (include "vpa-index.scheme" .) (include "vpa-index.host" .) (include "vpa-index.servicePort" .) }}
{{- if include "vpa-index.hasPeers" . }}
{{- $url = include "vpa-index.replicaUrl" (list . 0) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
{{- if eq $mode "kubernetes" }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $own "namespace" .Release.Namespace) }}
{{- $rules := "- {nonResourceURLs: [/v1/backup], verbs: [backup]}" }}
{{- include "vpa-index.grant" (dict "root" $ "name" (printf "%s.%s" $own .Release.Namespace) "rules" $rules "subjects" $subjects) }}
{{- end }}
{{- if not $backup.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- $metadata | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $backup.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $backup.size | default "50Gi" }}
{{- end }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- /* A CronJob's name takes 52 characters. */}}
  {{- $metadata | replace (print "name: " $own) (printf "name: %s-backup" (trunc 45 $name | trimSuffix "-")) | nindent 2 }}
spec:
  schedule: {{ $backup.schedule | default "17 3 * * *" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      template:
        metadata:
          labels:
            {{- merge (include "vpa-index.backupSelector" . | fromYaml) (include "vpa-index.labels" . | fromYaml) | toYaml | nindent 12 }}
        spec:
          restartPolicy: Never
          serviceAccountName: {{ $own }}
          automountServiceAccountToken: {{ eq $mode "kubernetes" }}
          {{- include "vpa-index.podSettings" . | nindent 10 }}
          containers:
            - name: backup
              {{- include "vpa-index.containerSettings" . | nindent 14 }}
              args:
                - backup
                - /backups
                - --keep={{ $backup.keep | default 7 }}
                - --server={{ $url }}
                {{- if .Values.tls.enabled }}
                - --ca-file=/secrets/tls/ca.crt
                {{- end }}
                {{- with include "vpa-index.tokenFile" . }}
                - --token-file={{ . }}
                {{- end }}
              resources:
                requests: {cpu: 50m, memory: 32Mi}
                limits: {memory: 256Mi}
              volumeMounts:
                - {name: backups, mountPath: /backups}
                {{- if .Values.tls.enabled }}
                - {name: tls, mountPath: /secrets/tls, readOnly: true}
                {{- end }}
                {{- if eq $mode "token" }}
                - {name: auth, mountPath: /secrets/auth, readOnly: true}
                {{- end }}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: {{ $backup.existingClaim | default $own | quote }}}
            {{- if .Values.tls.enabled }}
            - name: tls
              secret:
                secretName: {{ include "vpa-index.tlsSecret" . }}
                items: [{key: ca.crt, path: ca.crt}]
            {{- end }}
            {{- if eq $mode "token" }}
            - name: auth
              secret: {secretName: {{ quote .Values.auth.tokenSecret }}}
            {{- end }}
{{- end }}
