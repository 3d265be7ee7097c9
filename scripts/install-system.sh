#!/bin/sh
# Installs the Debian or Ubuntu packages for the commands that are missing.
# Each argument is COMMAND=PACKAGE, or a PACKAGE that has no command.
set -eu

packages=
for pair in "$@"; do
    case $pair in
    *=*) command -v "${pair%%=*}" >/dev/null ;;
    *) dpkg-query --show --showformat '${db:Status-Status}' "$pair" 2>/dev/null | grep -qx installed ;;
    esac || packages="$packages ${pair#*=}"
done
if [ "${VENV_PYTHON:-}" ] && ! "$VENV_PYTHON" -c 'import ensurepip' 2>/dev/null; then
    packages="$packages python3-venv"
fi
[ "$packages" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Please install the equivalents of these Debian packages:$packages" >&2
    exit 1
fi
# Two parts of `make setup` can get here at once, and apt refuses the second.
exec 9<"$0"
flock 9
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
case $packages in *:i386*) $sudo dpkg --add-architecture i386 ;; esac
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages 9<&-
