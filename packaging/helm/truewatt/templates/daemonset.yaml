apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "truewatt.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "truewatt.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "truewatt.labels" . | nindent 8 }}
      {{- if not .Values.prometheusOperator.enabled }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: {{ .Values.port | quote }}}
      {{- end }}
    spec:
      automountServiceAccountToken: {{ .Values.pods }}
      {{- if .Values.pods }}
      serviceAccountName: {{ .Release.Name | quote }}
      hostPID: true
      {{- end }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: truewatt
          image: {{ required "give the image that you built from the Containerfile: --set image=NAME" .Values.image | quote }}
          args:
            - serve
            - --listen=0.0.0.0:{{ int .Values.port }}
            - --no-socket
            {{- if .Values.pods }}
            - --kubernetes=$(NODE_NAME)
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: TRUEWATT_SYSROOT, value: /host}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: metrics, containerPort: {{ int .Values.port }}}
          # Not /metrics, whose first readers of a new pod's series should be Prometheus.
          readinessProbe:
            httpGet: {path: /, port: metrics}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
      volumes:
        - {name: sys, hostPath: {path: /sys}}
        - {name: proc, hostPath: {path: /proc}}
