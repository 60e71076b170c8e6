# Makes the Dockerfile's base images of this Debian machine's files, since no registry can be reached.
# $1 is the docker client, and $2 is kserve.
set -euo pipefail
readonly docker=$1 binary=$2 root=/run/docker-bases

install -D "$binary" $root/binary/usr/bin/kserve
tar -C $root/binary -c . | "$docker" import - local-binary

for name in sh bash busybox nc.openbsd ldd install mkdir chown chmod cp ln grep; do
	program=$(command -v $name) || { echo "$name is not installed" >&2; exit 1; }
	install -D "$program" $root/debian/usr/bin/$name
	for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do
		install -D "$library" "$root/debian$library"
	done
done
install -D {,$root/debian}/etc/ssl/certs/ca-certificates.crt
ln -s usr/bin $root/debian/bin
tar -C $root/debian -c . | "$docker" import - local-debian
rm -r $root
