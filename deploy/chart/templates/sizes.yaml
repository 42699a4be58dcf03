{{- /* Renders nothing. It refuses a cap that the volume cannot hold, which a schema cannot say. */}}
{{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-0" (include "vpa-index.name" .)) }}
{{- $sizes := list .Values.persistence.size .Values.persistence.resizedTo (dig "spec" "resources" "requests" "storage" "" $claim) }}
{{- $volume := 0 }}
{{- range $sizes }}
{{- $volume = max $volume (include "vpa-index.bytes" .) }}
{{- end }}
{{- $cap := ((.Values.settings).retention).maxDisk | default .Values.maxDisk }}
{{- if and $volume (ge (include "vpa-index.bytes" $cap | int64) $volume) }}
{{- fail (printf "a maxDisk of %v needs a larger volume: lower it, raise persistence.size, or give an enlarged claim's size as persistence.resizedTo" $cap) }}
{{- end }}
