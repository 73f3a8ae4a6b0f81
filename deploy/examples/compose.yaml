# Two tenants from the stock Rancher image. First put the bundle on this machine:
#   make bundle && sudo build/ranchshim install /opt/ranchshim
x-tenant: &tenant
  image: rancher/rancher:${RANCHER_TAG:-v2.14.4}
  entrypoint: [/opt/ranchshim/ranchshim, run, --default=lifecycle.restart=on-failure, --, entrypoint.sh]
  privileged: true
  restart: unless-stopped
  # Docker kills after 10 s by default, and lifecycle.stop_timeout is 25 s.
  stop_grace_period: 40s

services:
  acme:
    <<: *tenant
    ports: ["8443:443"]
    volumes:
      - acme:/var/lib/rancher
      - /opt/ranchshim:/opt/ranchshim:ro
      - /run/ranchshim/gate:/run/ranchshim/gate
  globex:
    <<: *tenant
    ports: ["9443:443"]
    volumes:
      - globex:/var/lib/rancher
      - /opt/ranchshim:/opt/ranchshim:ro
      - /run/ranchshim/gate:/run/ranchshim/gate

volumes:
  acme:
  globex:
