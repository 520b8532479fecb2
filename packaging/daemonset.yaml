apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: truewatt
spec:
  selector:
    matchLabels: {app: truewatt}
  template:
    metadata:
      labels: {app: truewatt}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9743"}
    spec:
      automountServiceAccountToken: false
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: truewatt
          image: truewatt  # as you pushed it, built from the Containerfile
          env:
            - {name: TRUEWATT_SYSROOT, value: /host}
          ports:
            - {name: metrics, containerPort: 9743}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
      volumes:
        - {name: sys, hostPath: {path: /sys}}
        - {name: proc, hostPath: {path: /proc}}
