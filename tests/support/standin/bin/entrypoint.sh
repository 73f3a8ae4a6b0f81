#!/bin/bash
# A stand-in for the entrypoint of the Rancher image, 2.6 and later. It has no
# Rancher server: it treats the volume and starts k3s as that does, and answers /healthz.
set -euo pipefail

readonly volume=/var/lib/rancher
readonly k3s_etcd=$volume/k3s/server/db/etcd

# Rancher would start no k3s here, and manage the outer cluster instead.
refuse_outer_cluster() {
    if [[ -n ${KUBECONFIG:-}${KUBERNETES_SERVICE_HOST:-} ]]; then
        echo "stand-in: an outer cluster is visible" >&2
        exit 1
    fi
}

link_older_etcd() {
    local older
    for older in "$volume/management-state/etcd" "$volume/etcd"; do
        if [[ -e $older && ! -e $k3s_etcd ]]; then
            mkdir -p "$(dirname "$k3s_etcd")"
            ln -s "$older" "$k3s_etcd"
        fi
    done
}

reset_membership() {
    if [[ -e $k3s_etcd ]]; then
        k3s server --cluster-init --cluster-reset --log="$volume/k3s-cluster-reset.log"
    fi
}

serve_healthz() {
    mkdir -p /run/stand-in
    echo ok >/run/stand-in/healthz
    busybox httpd -p 80 -h /run/stand-in
}

# Rancher tells only the status of a k3s that has died, and answers TERM with a fatal line too.
die() {
    echo "$(date '+%Y/%m/%d %T') [FATAL] $*"
    exit 1
}

run_k3s() {
    local status=0
    trap 'die context canceled' TERM
    k3s server --cluster-init --node-name=local-node --log="$volume/k3s.log" &
    wait $! || status=$?
    die "k3s exited with: exit status $status"
}

refuse_outer_cluster
link_older_etcd
reset_membership
serve_healthz
run_k3s
