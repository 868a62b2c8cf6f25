#!/usr/bin/env bash
# Usage: client.sh OP NUMBER...
# Prints x, OP(x) and its slope for each number, with curl and jq.
set -euo pipefail

op=${1:?give an op, such as Sin, and some numbers}
shift

# Posts standard input. The key goes through a pipe, since other users can read a command line.
post() {
    local reply
    if ! reply=$(curl --silent --show-error --fail-with-body --data-binary @- \
        --header @<(echo "${GRADSERVE_API_KEY:+Authorization: Bearer $GRADSERVE_API_KEY}") \
        "${GRADSERVE_URL:-http://127.0.0.1:8080}$1"); then
        echo "$reply" >&2
        return 1
    fi
    echo "$reply"
}

request=$(printf '%s\n' "$@" | jq --slurp --arg op "$op" '{
    inputs: {x: .},
    nodes: [{name: "y", op: $op, inputs: ["x"]}],
    outputs: ["x", "y"],
    gradients: {of: "y", wrt: ["x"]}}')

post /v1/run <<< "$request" |
    jq --raw-output '[.outputs.x.data, .outputs.y.data, .gradients.x.data] | transpose[] | @tsv'
