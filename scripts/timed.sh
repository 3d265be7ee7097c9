#!/bin/sh
# Runs a command, prints how long it took, and ends with its status: timed.sh NAME COMMAND...
name=$1
shift
started=$(date +%s)
"$@"
status=$?
[ $status = 0 ] && outcome=took || outcome='FAILED after'
echo "== $name $outcome $(($(date +%s) - started)) s"
exit $status
