#!/bin/sh
# Runs Peer.java, with the collector that has the best throughput. The dereference work gets a young
# generation that holds all its objects: a collection would copy them into the order of the chain.
young=
[ "${2:-}" != get ] || young=-Xmn1g
exec java -XX:+UseParallelGC -XX:+UseTransparentHugePages -XX:-UsePerfData $young \
    -cp "$0.jar" Peer "$@"
