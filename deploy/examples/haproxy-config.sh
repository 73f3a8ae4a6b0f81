#!/bin/sh
# Prints an HAProxy configuration that passes TLS for NAME.DOMAIN through to the tenant NAME: port 443 to its published
# port "https", and port 6443 to its published port "api". HAProxy reaches those ports at ADDRESS, which is the node's.
#
# usage: ranchshim list --json | haproxy-config.sh DOMAIN ADDRESS >haproxy.cfg
set -eu

readonly domain="${1:?give a domain, such as example.com}"
readonly address="${2:?give the IPv4 address of the node}"

# Nothing is printed unless every value is one that HAProxy can only read as a name or a number.
jq --null-input --raw-output --arg domain "$domain" --arg address "$address" '
def checked($what; $pattern):
    tostring | if test("\\A(\($pattern))\\z") then . else error("\(tojson) is not \($what)") end;

"[a-z0-9]([a-z0-9-]*[a-z0-9])?" as $word
| ($domain | ascii_downcase | checked("a domain"; "\($word)(\\.\($word))*")) as $domain
| ($address | checked("an IPv4 address"; "[0-9]{1,3}(\\.[0-9]{1,3}){3}")) as $address
| ([inputs][0] // error("got no list of tenants on standard input")) as $tenants

# A port that is published on another address only, such as the loopback, is not for these clients.
| def routes($kind):
    $tenants[]
    | (.name | checked("the name of a tenant"; $word)) as $name
    | .ports[]
    | select(.name == $kind and .protocol == "tcp" and .host_port and (.host_ip // $address) == $address)
    | {name: $name, port: (.host_port | checked("a port"; "[0-9]{1,5}"))};

def section($kind; $port): "
frontend \($kind)
    bind :\($port)
    tcp-request inspect-delay 5s
    tcp-request content accept if { req.ssl_hello_type 1 }
    tcp-request content reject",
    (routes($kind) | "    use_backend \($kind)-\(.name) if { req.ssl_sni -i \(.name).\($domain) }"),
    (routes($kind) | "\nbackend \($kind)-\(.name)\n    server tenant \($address):\(.port)");

["# Written by haproxy-config.sh. A name that is not listed here reaches no tenant.
global
    log /dev/log local0
    chroot /var/lib/haproxy
    user haproxy
    group haproxy

defaults
    mode tcp
    log global
    option tcplog
    timeout connect 5s
    timeout client 30s
    timeout server 30s
    # Watches, kubectl exec and the agents of Rancher hold quiet connections open.
    timeout tunnel 4h", section("https"; 443), section("api"; 6443)]
| join("\n")
'
