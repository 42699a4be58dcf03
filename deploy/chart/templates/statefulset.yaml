{{- $name := include "vpa-index.name" . }}
{{- $scheme := include "vpa-index.scheme" . | upper }}
{{- $hasPeers := include "vpa-index.hasPeers" . }}
{{- $secrets := dict }}
{{- if .Values.tls.enabled }}
{{- $_ := set $secrets "tls" (include "vpa-index.tlsSecret" .) }}
{{- end }}
{{- if eq .Values.auth.mode "token" }}
{{- $_ := set $secrets "auth" (required "auth.mode=token needs auth.tokenSecret" .Values.auth.tokenSecret) }}
{{- end }}
{{- if include "vpa-index.isCalled" . }}
{{- $_ := set $secrets "webhook" (printf "%s-webhook" $name) }}
{{- end }}
{{- with .Values.clusterApi.kubeconfigSecret }}
{{- $_ := set $secrets "management" . }}
{{- end }}
{{- $export := .Values.export }}
{{- if and $export.url $export.credentialsSecret }}
{{- $_ := set $secrets "export" $export.credentialsSecret }}
{{- end }}
{{- if and $export.url $export.caSecret }}
{{- $_ := set $secrets "export-ca" $export.caSecret }}
{{- end }}
{{- /* A command that is run by kubectl exec reads the cluster into a temporary store. */}}
{{- $mounts := dict "/tmp" (dict "name" "tmp" "mountPath" "/tmp") }}
{{- range .Values.extraVolumeMounts }}
{{- $_ := set $mounts .mountPath . }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}-pods
  podManagementPolicy: Parallel
  {{- if $hasPeers }}
  # The Service sends reviews to a new pod only a moment after it is ready, so the next pod must wait.
  minReadySeconds: 10
  {{- end }}
  selector:
    matchLabels:
      {{- include "vpa-index.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "vpa-index.selector" . | fromYaml) (.Values.podLabels | default dict) (include "vpa-index.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "vpa-index.podSettings" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- if $hasPeers }}
      # The spread is only preferred, so that a cluster of one node still runs every replica.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "vpa-index.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: vpa-index
          {{- include "vpa-index.containerSettings" . | nindent 10 }}
          args:
            - serve
            - --listen=[::]:{{ $.Values.containerPort }}
            # Below the volume's root, which belongs to root and so cannot be made private.
            - --data-dir=/data/vpa-index
            - --max-disk={{ .Values.maxDisk }}
            - --auth={{ .Values.auth.mode }}
            - --capi-group={{ .Values.clusterApi.group }}
            {{- with .Values.vpaNamespace }}
            - --vpa-namespace={{ . }}
            {{- end }}
            {{- range $name, $value := .Values.vpaFlags }}
            - {{ printf "--vpa-flag=%s=%v" $name $value | quote }}
            {{- end }}
            {{- with .Values.updaterMinReplicas }}
            - --updater-min-replicas={{ . }}
            {{- end }}
            {{- if $secrets.auth }}
            - --token-file=/secrets/auth/tokens
            {{- end }}
            {{- if $secrets.tls }}
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            {{- end }}
            {{- if $secrets.webhook }}
            - --webhook-key-file=/secrets/webhook/key
            {{- end }}
            {{- if $hasPeers }}
            {{- range until (int .Values.replicas) }}
            - --peer={{ include "vpa-index.replicaUrl" (list $ .) }}
            {{- end }}
            {{- with include "vpa-index.tokenFile" . }}
            - --peer-token-file={{ . }}
            {{- end }}
            {{- if $secrets.tls }}
            - --peer-ca-file=/secrets/tls/ca.crt
            # A tls.secret need hold only the Service's name.
            - --peer-tls-name={{ include "vpa-index.host" . }}
            {{- end }}
            {{- end }}
            {{- if eq (toString .Values.webhook.deny) "false" }}
            - --webhook-never-denies
            {{- end }}
            {{- if eq (toString .Values.identities) "false" }}
            - --no-identities
            {{- end }}
            {{- if $secrets.management }}
            - --cloud-config=/secrets/management/value
            {{- end }}
            {{- with $export.url }}
            - {{ printf "--export=%s" . | quote }}
            - {{ required "export.url needs export.clusterName" $export.clusterName | printf "--cluster-name=%s" | quote }}
            {{- with $export.classes }}
            - --export-classes={{ join "," . }}
            {{- end }}
            {{- end }}
            {{- if $secrets.export }}
            - --export-credentials-file=/secrets/export/credentials
            {{- end }}
            {{- if hasKey $secrets "export-ca" }}
            - --export-ca-file=/secrets/export-ca/ca.crt
            {{- end }}
            {{- if .Values.settings }}
            - --configmap={{ .Release.Namespace }}/{{ $name }}
            {{- end }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # The default is one for each of the node's cores, and each costs memory.
            - name: TOKIO_WORKER_THREADS
              value: "4"
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: api
              containerPort: {{ $.Values.containerPort }}
          # Opening a large store, migrating it, or taking a peer's, comes before the first answer.
          startupProbe:
            httpGet: {path: /livez, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /livez, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/readyz{{ if $hasPeers }}?current=true{{ end }}", port: api, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- range $volume, $_ := $secrets }}
            - {name: {{ $volume }}, mountPath: /secrets/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- range $mounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- range $volume, $secret := $secrets }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
