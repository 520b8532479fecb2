groups:
  - name: truewatt
    rules:
      - record: namespace:truewatt_estimated_pod_energy_joules:increase1h
        expr: sum by (namespace) (increase(truewatt_estimated_pod_energy_joules_total[1h]))
      - record: namespace:truewatt_estimated_pod_energy_joules:rate5m
        expr: sum by (namespace) (rate(truewatt_estimated_pod_energy_joules_total[5m]))
      - record: namespace_workload:truewatt_estimated_pod_energy_joules:rate5m
        expr: sum by (namespace, workload_kind, workload) (rate(truewatt_estimated_pod_energy_joules_total[5m]))
