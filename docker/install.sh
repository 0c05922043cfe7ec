#!/bin/sh
# Install dsdiff_ops into a new virtual environment. Both images run this, and so can you, without Docker.
# Usage, from the repository's root: docker/install.sh FOLDER EXTRAS TORCH_INDEX [MORE PACKAGES...]
set -eu
folder=$1 extras=$2 torch_index=$3
shift 3
python3 -m venv "$folder"
install="$folder/bin/pip install --quiet --no-cache-dir --constraint constraints.txt"
# First and by itself: left to the default index, torch brings gigabytes of CUDA to an image that has no GPU.
$install --no-deps --index-url "$torch_index" torch
$install ".[$extras]" "$@"
"$folder/bin/pip" check
"$folder/bin/dsdiff" --version
