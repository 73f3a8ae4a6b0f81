#!/bin/sh
# Starts the stock Rancher image as a tenant. First put the bundle on this machine:
#   make bundle && sudo build/ranchshim install /opt/ranchshim
#
# usage: docker-run.sh NAME HTTPS-PORT
set -eu

readonly name="${1:?give a name}"
readonly port="${2:?give a port}"

# Docker kills after 10 s by default, and lifecycle.stop_timeout is 25 s.
docker run --detach --name "$name" --hostname "$name" \
    --privileged \
    --restart unless-stopped \
    --stop-timeout 40 \
    --publish "$port:443" \
    --volume "$name:/var/lib/rancher" \
    --volume /opt/ranchshim:/opt/ranchshim:ro \
    --volume /run/ranchshim/gate:/run/ranchshim/gate \
    --entrypoint /opt/ranchshim/ranchshim \
    "rancher/rancher:${RANCHER_TAG:-v2.14.4}" \
    run --default=lifecycle.restart=on-failure -- entrypoint.sh
