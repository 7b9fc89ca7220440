#!/bin/sh
# Protocol "once": the task's data is on standard input, and what is printed is the result.
set -eu

echo "attempt $HOTMESH_ATTEMPT of task $HOTMESH_TASK" >&2 # goes to the log
sum=$(sha256sum)
printf '{"sha256": "%s"}\n' "${sum%% *}"
