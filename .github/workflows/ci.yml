name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - name: Load the modules that a container cannot
        run: sudo modprobe --all overlay veth br_netfilter nf_tables nf_conntrack_netlink
      # The scripts expect Debian 12. Test nodes lay an overlay on the root and their tenants another,
      # and overlays stack only two deep: so the root is a plain directory, not a container's overlay.
      - name: Make a Debian 12 root
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install debootstrap debian-archive-keyring
          sudo debootstrap --include=ca-certificates,git,make bookworm /var/debian
          sudo install "$RUNNER_TEMP/bin/micromamba" /var/debian/usr/local/bin
          sudo cp -R . /var/debian/opt/ranchshim-source
      - name: Build, test and lint
        run: |
          sudo systemd-run --wait --pipe --collect \
            --property RootDirectory=/var/debian \
            --property MountAPIVFS=yes \
            --property TemporaryFileSystem=/run \
            --property Delegate=yes \
            --property TasksMax=infinity \
            --setenv HOME=/root \
            /opt/ranchshim-source/.ci/run

  # Upstream's own releases. The runners have cgroup v2, on which Rancher 2.5 and k3s 1.18 cannot run.
  real:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        include:
          - { k3s: v1.21.14+k3s1, rancher: v2.6.14 }
          - { k3s: stable, rancher: stable }
          - { k3s: latest, rancher: latest }
    env:
      K3S_VERSION: ${{ matrix.k3s }}
      RANCHER_TAG: ${{ matrix.rancher }}
    steps:
      - uses: actions/checkout@v4
      - name: Load the modules that a container cannot
        run: >-
          sudo modprobe --all overlay veth vxlan br_netfilter nf_tables nf_conntrack_netlink
          iptable_filter iptable_nat iptable_mangle
      - name: Make a Debian 12 root
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install debootstrap debian-archive-keyring
          sudo debootstrap --include=ca-certificates,git,make bookworm /var/debian
          sudo cp -R . /var/debian/opt/ranchshim-source
      - name: Get k3s
        run: |
          if [[ $K3S_VERSION != v* ]]; then
            release=$(curl -fsS -o /dev/null -w '%{redirect_url}' "https://update.k3s.io/v1-release/channels/$K3S_VERSION")
            K3S_VERSION=${release##*/}
          fi
          curl -fsSLO "https://github.com/k3s-io/k3s/releases/download/$K3S_VERSION/k3s"
          sudo install k3s /var/debian/opt/k3s
      - name: Unpack the Rancher image
        run: |
          container=$(docker create "rancher/rancher:$RANCHER_TAG")
          sudo mkdir /var/debian/opt/rancher
          docker export "$container" | sudo tar -x -C /var/debian/opt/rancher
          docker inspect --format '{{range .Config.Env}}{{println .}}{{end}}' "$container" |
            sudo tee /var/debian/opt/rancher/image.env >/dev/null
      - name: Test
        run: |
          sudo systemd-run --wait --pipe --collect \
            --property RootDirectory=/var/debian \
            --property MountAPIVFS=yes \
            --property TemporaryFileSystem=/run \
            --property Delegate=yes \
            --property TasksMax=infinity \
            --setenv HOME=/root \
            make -C /opt/ranchshim-source test-real K3S=/opt/k3s RANCHER_ROOT=/opt/rancher
