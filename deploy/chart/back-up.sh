#!/bin/sh
# Backs a tenant up whenever its latest backup is older than an interval. It runs beside the launcher until SIGTERM.
#
# usage: back-up.sh TENANT DIRECTORY SECONDS FLAG...
set -u

readonly ranchshim=/opt/ranchshim/ranchshim
readonly tenant="$1" directory="$2" interval="$3"
readonly between_looks=$((interval < 30 ? interval : 30))
readonly after_failure=$((interval < 600 ? interval : 600))
shift 3

# A shell acts on a signal only between commands, or while it is in `wait`.
interruptibly() {
    "$@" &
    wait $!
}

# The backup deletes its unfinished file when it gets the signal.
leave() {
    kill "${!:-}" 2>/dev/null
    wait
    exit 0
}

# The files hold the schedule, so a new pod neither repeats a backup nor puts one off.
has_recent_backup() {
    for file in "$directory/$tenant"-????????T??????Z.tar.zst; do
        written=$(stat -c %Y "$file" 2>/dev/null) || continue
        age=$(($(date +%s) - written))
        if [ "$age" -ge 0 ] && [ "$age" -lt "$interval" ]; then
            return 0
        fi
    done
    return 1
}

# Backups of a tenant that no longer starts would push the good ones out.
is_ready() {
    case $("$ranchshim" status "$tenant" --json 2>/dev/null) in
        *'"state": "ready"'*) return 0 ;;
        *) return 1 ;;
    esac
}

trap leave TERM INT
echo "backing $tenant up to $directory every ${interval}s, while it is ready"
while true; do
    if has_recent_backup || ! is_ready || interruptibly "$ranchshim" backup "$tenant" --to "$directory" "$@"; then
        interruptibly sleep "$between_looks"
    else
        echo "the backup failed; trying again in ${after_failure}s" >&2
        interruptibly sleep "$after_failure"
    fi
done
