{{- define "vpa-index.leaseRule" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vpa-admission-controller], verbs: [list, watch]}
{{- end }}

{{- define "vpa-index.componentRules" }}
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
{{- include "vpa-index.leaseRule" . }}
{{- end }}

{{- define "vpa-index.workloadRules" }}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers, verticalpodautoscalercheckpoints], verbs: [list, watch]}
- {apiGroups: [autoscaling.katalyst.kubewharf.io], resources: [katalystverticalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [list, watch]}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
{{- if eq .Values.auth.mode "kubernetes" }}
{{- /* A tenant sees no history from before its namespace was created. */}}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
{{- end }}
{{- if .Values.rbac.effects }}
- {apiGroups: [""], resources: [events, limitranges, resourcequotas], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
{{- include "vpa-index.leaseRule" . }}
{{- end }}
{{- range $owner := .Values.customOwners }}
- {apiGroups: [{{ .group }}], resources: {{ toJson .resources }}, verbs: [list, watch]}
{{- range .resources }}
- {apiGroups: [{{ $owner.group }}], resources: [{{ . }}/scale], verbs: [get]}
{{- end }}
{{- end }}
{{- end }}

{{- define "vpa-index.clusterRules" }}
{{- if not .Values.namespaces }}
{{- include "vpa-index.workloadRules" . }}
{{- end }}
{{- if or (not .Values.namespaces) .Values.rbac.clusterReads }}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
{{- /* Its UID tells this cluster from another at the same address. */}}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
{{- if or .Values.rbac.effects .Values.clusterApi.enabled }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}
{{- if .Values.rbac.effects }}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list, watch]}
{{- end }}
{{- with .Values.clusterApi }}
{{- if .enabled }}
{{- if not .kubeconfigSecret }}
- {apiGroups: [{{ .group }}], resources: [machinedeployments, machinepools, machines, machinesets], verbs: [list, watch]}
{{- range .templates }}
- {apiGroups: [{{ .group }}], resources: {{ toJson .resources }}, verbs: [list, watch]}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if eq .Values.auth.mode "kubernetes" }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if include "vpa-index.hasPeers" . }}
- {nonResourceURLs: [/v1/backup], verbs: [backup]}
{{- end }}
{{- end }}
{{- end }}

{{- define "vpa-index.callerRules" }}
{{- $name := include "vpa-index.name" . }}
{{- $pods := list }}
{{- /* Never none, which would mean every pod. */}}
{{- range until (max 1 .Values.replicas | int) }}
{{- $pods = append $pods (printf "%s-%d" $name .) }}
{{- end }}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [pods/portforward], resourceNames: {{ toJson $pods }}, verbs: [get, create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-ca], verbs: [get]}
{{- end }}

{{- /* A role and its binding: in .namespace, or without one in the whole cluster. Without .subjects, it is for the service. */}}
{{- define "vpa-index.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "vpa-index.labels" $.root | nindent 4 }}
{{- if $suffix }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects:
  {{- range $.subjects | default (list (dict "kind" "ServiceAccount" "name" (include "vpa-index.name" $.root) "namespace" $.root.Release.Namespace)) }}
  - {{ toJson . }}
  {{- end }}
{{- else }}
rules:
  {{- trim $.rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- $name := include "vpa-index.name" . }}
{{- $global := include "vpa-index.globalName" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "vpa-index.metadata" . | nindent 2 }}
{{- with include "vpa-index.clusterRules" . }}
{{- include "vpa-index.grant" (dict "root" $ "name" $global "rules" .) }}
{{- end }}
{{- range .Values.namespaces }}
{{- include "vpa-index.grant" (dict "root" $ "name" $global "namespace" . "rules" (include "vpa-index.workloadRules" $)) }}
{{- end }}
{{- if and .Values.namespaces .Values.vpaNamespace }}
{{- include "vpa-index.grant" (dict "root" $ "name" (printf "%s-components" $global) "namespace" .Values.vpaNamespace "rules" (include "vpa-index.componentRules" $)) }}
{{- end }}
{{- if .Values.settings }}
{{- $rules := printf `- {apiGroups: [""], resources: [configmaps], resourceNames: [%s], verbs: [list, watch]}` $name }}
{{- include "vpa-index.grant" (dict "root" $ "name" (printf "%s-settings" $name) "namespace" .Release.Namespace "rules" $rules) }}
{{- end }}
{{- with .Values.callers }}
{{- include "vpa-index.grant" (dict "root" $ "name" (printf "%s-callers" $name) "namespace" $.Release.Namespace "rules" (include "vpa-index.callerRules" $) "subjects" .) }}
{{- end }}
