#!/usr/bin/env bash
# Install the programs that tests/deploy runs. For Debian, as root. It starts no service.
set -euo pipefail

has() { command -v "$1" >/dev/null; }

if ! has prometheus || ! has promtool || ! has prometheus-alertmanager || ! has wget; then
    # Debian starts a service on installing it, unless this file forbids that.
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'rm -f $policy' EXIT
        printf '#!/bin/sh\nexit 101\n' >$policy
        chmod +x $policy
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        prometheus prometheus-alertmanager wget
    if [ -d /run/systemd/system ]; then
        systemctl disable prometheus prometheus-alertmanager
    fi
fi

# Debian 12 has no kustomize, and only the retired first version of Compose.
missing=()
has kustomize || missing+=(kustomize)
has docker-compose || missing+=(docker-compose)
if [ ${#missing[@]} -gt 0 ]; then
    if ! has micromamba; then
        echo "error: ${missing[*]} not found; install that, or micromamba, and run this again" >&2
        exit 1
    fi
    for tool in "${missing[@]}"; do
        micromamba create --quiet --yes --prefix "/opt/$tool" --channel conda-forge "$tool"
        ln -sf "/opt/$tool/bin/$tool" /usr/local/bin/
    done
fi
