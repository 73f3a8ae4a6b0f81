#!/bin/sh
# Copies the image's air-gap tarballs onto the volume that will hide them, when they are new.
set -eu

readonly images=k3s/agent/images

# The launcher finishes a swap that was cut short, and refuses half a first restore. New files would foil both.
own=/volume/.ranchshim
if [ -e $own/restore/verified ] || [ -e $own/restore/arriving ]; then
    exit 0
elif [ -e $own/restore ] && [ ! -e $own/identity.json ]; then
    exit 0
fi

stamp() {
    stat -c '%s %Y' "$1" 2>/dev/null
}

for source in "/var/lib/rancher/$images"/*; do
    target=/volume/$images/${source##*/}
    if [ -f "$source" ] && [ "$(stamp "$source")" != "$(stamp "$target")" ]; then
        mkdir -p /volume/$images
        # k3s must never find half a file.
        cp -p "$source" /volume/$images.new
        mv /volume/$images.new "$target"
    fi
done
