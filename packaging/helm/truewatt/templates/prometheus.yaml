{{- if .Values.prometheusOperator.enabled }}
{{- range list "PodMonitor" "PrometheusRule" }}
---
apiVersion: monitoring.coreos.com/v1
kind: {{ . }}
metadata:
  {{- include "truewatt.metadata" $ | nindent 2 }}
    {{- with $.Values.prometheusOperator.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- if eq . "PrometheusRule" }}
  {{- $.Files.Get "rules.yaml" | nindent 2 }}
  {{- else }}
  selector:
    matchLabels:
      {{- include "truewatt.labels" $ | nindent 6 }}
  podMetricsEndpoints:
    # Else the exporter's own namespace and pod would replace those that used the energy.
    - {port: metrics, honorLabels: true}
  {{- end }}
{{- end }}
{{- end }}
