#!/usr/bin/env bash
# The programs that tests drive and pip cannot install. As root on Debian this installs them; elsewhere it names them.
set -euo pipefail

missing=()
for pair in g++:g++ tmux:tmux chromium-headless-shell:chromium-headless-shell firefox-esr:firefox-esr dot:graphviz; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair##*:}")
done
[ ${#missing[@]} -eq 0 ] && exit 0

if [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null; then
    echo "Installing ${missing[*]}"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
else
    echo "Some tests will fail until these are installed: ${missing[*]}" >&2
fi
