#!/bin/sh
# One worker of a job on several hosts. Run it on every host, each with its own INDEX from 0:
#
#   trainers/multi_host.sh INDEX HOST:PORT,HOST:PORT,... DATA --out MODEL [flags of train]
#
# Every host needs the same DATA and flags, and MODEL must be in a folder that they share. Worker 0
# writes. If a worker is lost the others stop; run the same commands again to go on.
set -eu
if [ $# -lt 3 ]; then
    echo "usage: $0 INDEX HOST:PORT,HOST:PORT,... DATA --out MODEL [flags of train]" >&2
    exit 2
fi
workers=$(printf '"%s"' "$2" | sed 's/,/", "/g')
export TF_CONFIG="{\"cluster\": {\"worker\": [$workers]}, \"task\": {\"type\": \"worker\", \"index\": $1}}"
shift 2
exec tfbivae train "$@" --resume
