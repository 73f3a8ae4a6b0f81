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
    timeout-minutes: 60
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
