#!/bin/bash
# Lays out the images' files, in the Dockerfile's Debian stage: $1/base for both, and $1/drop-in on top of it.
set -euo pipefail
readonly image=${0%/*} base=$1/base dropin=$1/drop-in

# writable DIR... makes directories for uid 1000, and for the random uid in group 0 that OpenShift assigns.
# A new volume takes its owner from the directory that it is mounted on.
writable() {
	mkdir -p "$@"
	chown -R 1000:0 "$@"
	chmod -R g=u "$@"
}

# program NAME PATH copies a program, with the libraries that it loads.
program() {
	local source library
	source=$(command -v "$1")
	install -D "$source" "$dropin$2"
	for library in $(ldd "$source" 2>/dev/null | grep -o '/[^ ]*'); do
		install -D "$library" "$dropin$library"
	done
}

install -D /usr/bin/kserve "$base/usr/bin/kserve"
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$base/etc/ssl/certs/ca-certificates.crt"
printf '%s\n' root:x:0:0::/root:/bin/bash appuser:x:1000:1000::/home/appuser:/bin/bash >"$base/etc/passwd"
printf '%s\n' root:x:0: appuser:x:1000: >"$base/etc/group"
writable "$base"/{home/appuser,var/lib/kafka{,/data},bitnami{,/kafka{,/data}},kafka} \
	"$base"/tmp/{kafka-logs,kraft-combined-logs,kraft-broker-logs,kraft-controller-logs}
chmod 1777 "$base/tmp"

mkdir -p "$dropin"/{usr/sbin,opt/kafka/{bin,config/kraft}}
cp -R "$image/root/." "$dropin"
chmod -R 755 "$dropin" # a checkout on Windows loses the modes
ln -s usr/bin "$dropin/bin"

# BusyBox's nc lacks -z, and its sh would prefer that nc to the one on the PATH.
program bash /usr/bin/bash
program nc.openbsd /usr/bin/nc
program busybox /usr/bin/busybox
ln -s bash "$dropin/usr/bin/sh"
for name in $(busybox --list); do
	[[ -e $dropin/usr/bin/$name ]] || ln -s busybox "$dropin/usr/bin/$name"
done

tools=$(kserve tool --list)
for name in $tools; do
	for link in usr/bin/"$name"{,.sh} opt/kafka/bin/"$name.sh"; do
		ln -s /usr/bin/kserve "$dropin/$link"
	done
done
ln -s /opt/kafka "$dropin/opt/bitnami/kafka"

for link in usr/bin/start-kafka.sh opt/bitnami/scripts/kafka/run.sh run.sh; do
	ln -s /etc/kafka/docker/run "$dropin/$link"
done
for link in entrypoint.sh __cacert_entrypoint.sh; do
	ln -s /opt/bitnami/scripts/kafka/entrypoint.sh "$dropin/$link"
done
ln -s zookeeper-server-start "$dropin/usr/bin/zookeeper-server-start.sh"
cp "$dropin"/etc/confluent/docker/{configure,ensure}

# Commands name these files, and start scripts edit them.
for file in etc/kafka/kafka.properties opt/kafka/config/{,kraft/}server.properties; do
	: >"$dropin/$file"
done
writable "$dropin"/{etc/confluent/docker,etc/kafka{,/secrets},opt/kafka/config}
