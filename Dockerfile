# docker build -t kserve .                            stands in for a Kafka image
# docker build -t kserve:minimal --target minimal .   the binary alone
# See docs/containers.md.

ARG GO_IMAGE=golang:1.26
ARG DEBIAN_IMAGE=debian:bookworm-slim
# An image that holds a ready binary at /usr/bin/kserve. Naming one skips the compile stage.
ARG BINARY_IMAGE=compile

FROM ${GO_IMAGE} AS compile
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 GOWORK=off go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /usr/bin/kserve ./cmd/kserve

FROM ${BINARY_IMAGE} AS binary

# Debian only supplies files. Neither image is based on it.
FROM ${DEBIAN_IMAGE} AS assemble
RUN command -v busybox && command -v nc.openbsd && test -s /etc/ssl/certs/ca-certificates.crt || \
    { apt-get update && apt-get install -y --no-install-recommends busybox-static ca-certificates netcat-openbsd; }
COPY packaging/image /image
COPY --from=binary /usr/bin/kserve /usr/bin/kserve
RUN bash /image/assemble.sh /out

FROM scratch AS base
COPY --from=assemble /out/base /
ENV KSERVE_CONTAINER=true PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/home/appuser
USER 1000:1000
WORKDIR /home/appuser
EXPOSE 9092 9080
# The data is in /var/lib/kafka/data, and /var holds nothing else. A volume that was declared further down would hide
# the data in one that the user mounts above it.
VOLUME /var
# The check is of this container, whichever broker KSERVE_BOOTSTRAP_SERVER names for its commands.
HEALTHCHECK --interval=2s --timeout=5s --start-period=60s --retries=3 CMD ["/usr/bin/kserve", "ready", "--bootstrap-server="]

FROM base AS minimal
ENTRYPOINT ["/usr/bin/kserve"]

# No ENTRYPOINT, because compose files and testcontainers replace the command with a shell.
FROM base AS drop-in
COPY --from=assemble /out/drop-in /
CMD ["/etc/kafka/docker/run"]
