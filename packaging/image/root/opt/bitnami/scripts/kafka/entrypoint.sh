#!/bin/bash
# A compose file that sets the entrypoint clears the command too.
exec "${@:-/etc/kafka/docker/run}"
