#!/usr/bin/env bash
# Copies the licences of the libraries that a wheel bundles from their packages to LICENSE-*.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $(uname) == Darwin ]]; then
    for name in jpeg-turbo libpng libdeflate; do
        find "$(brew --prefix "$name")/" -maxdepth 1 \( -name 'LICENSE*' -o -name COPYING \) \
            -exec cat {} + > "LICENSE-$name"
    done
elif command -v dpkg > /dev/null; then
    for name in libjpeg-dev libpng-dev libdeflate0; do
        [[ ! -d /usr/share/doc/$name ]] || cp "/usr/share/doc/$name/copyright" "LICENSE-$name"
    done
else
    for name in libjpeg-turbo libpng libdeflate; do
        cat "/usr/share/licenses/$name"/* > "LICENSE-$name"
    done
fi
