# As you pushed it, built from the Containerfile.
image: ""
imagePullSecrets: []

# Name the pods. This needs the right to list them, and the host's process ids.
pods: true
# Further options of truewatt serve, such as --dcgm-names.
extraArgs: []
port: 9743

# Set it to nvidia where that is not the nodes' default runtime.
runtimeClassName: ""
nodeSelector: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
resources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 256Mi}

# A PodMonitor and a PrometheusRule, with the labels by which your Prometheus selects them.
prometheusOperator:
  enabled: false
  labels: {}
