{{- define "truewatt.labels" -}}
app.kubernetes.io/name: truewatt
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "truewatt.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "truewatt.labels" . | nindent 2 }}
{{- end }}
