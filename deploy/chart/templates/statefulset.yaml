{{- $name := include "vpa-index.name" . }}
{{- $scheme := include "vpa-index.scheme" . | upper }}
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
{{- $export := .Values.export | default dict }}
{{- if and $export.url $export.credentialsSecret }}
{{- $_ := set $secrets "export" $export.credentialsSecret }}
{{- end }}
{{- if and $export.url $export.caSecret }}
{{- $_ := set $secrets "export-ca" $export.caSecret }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}-pods
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "vpa-index.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "vpa-index.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # They would be named VPA_INDEX_*, as the flags' variables are.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
        # Otherwise each mount would open the data folder to the group.
        fsGroupChangePolicy: OnRootMismatch
        {{- with .Values.podSecurityContext }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      containers:
        - name: vpa-index
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=0.0.0.0:8080
            # Below the volume's root, which belongs to root and so cannot be made private.
            - --data-dir=/data/vpa-index
            - --max-disk={{ .Values.maxDisk }}
            - --auth={{ .Values.auth.mode }}
            - --capi-group={{ .Values.clusterApi.group }}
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
              containerPort: 8080
          # Opening a large store, or migrating it, comes before the first answer.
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
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- range $volume, $_ := $secrets }}
            - {name: {{ $volume }}, mountPath: /secrets/{{ $volume }}, readOnly: true}
            {{- end }}
      {{- with $secrets }}
      volumes:
        {{- range $volume, $secret := . }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret }}
        {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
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
