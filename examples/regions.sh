#!/usr/bin/env bash
# truewatt run -- ./regions.sh
set -euo pipefail

truewatt mark begin compress
head -c 10000000 /dev/urandom | gzip | wc -c
truewatt mark end compress
