#!/usr/bin/env bash
# `pip install` into .venv, by uv: it fetches and unpacks side by side, where pip takes minutes on one core.
set -euo pipefail
pip=.venv/bin/pip

# uv reads none of pip's settings. Without them it would miss a mirror, or a local CPU build of torch.
setting() { $pip config list | sed -n "s/^[^=]*\.$1='\(.*\)'$/\1/p" | head -n 1; }
options=(--index-strategy unsafe-best-match)
for name in index-url extra-index-url find-links; do
    for place in $(setting $name); do options+=("--$name" "$place"); done
done
certificates=$(setting cert)
[ -z "$certificates" ] || export SSL_CERT_FILE=$certificates

# It shows its progress, without the list of packages at its end.
by_uv() { $pip install --quiet uv && .venv/bin/uv pip install --python .venv "${options[@]}" "$@" 2>&1 | grep --line-buffered -v '^ [-+~] '; }
by_uv "$@" || $pip install --no-compile "$@"
