apiVersion: v2
name: truewatt
description: The energy of each node's GPUs and CPUs, and each pod's estimated share, for Prometheus
version: 0.1.0
appVersion: 0.1.0
