#!/bin/sh
# A worker in the shell. What it writes to standard error goes to the supervisor's log.
set -eu

echo "$1 $(cat)" >&2
if [ "$1" = reserve ]; then
    # HOTMESH_TASK is the same however often the task is delivered, and so is the reservation.
    printf '{"reservation": %s}\n' "$(printf %s "$HOTMESH_TASK" | cksum | cut -d ' ' -f 1)"
fi
