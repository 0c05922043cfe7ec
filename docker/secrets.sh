#!/bin/sh
# Write new random secrets to docker/.env, which compose reads. An existing file is kept.
set -eu
file=$(dirname "$0")/.env
[ ! -e "$file" ] || exit 0
umask 077
for name in POSTGRES_PASSWORD S3_ACCESS_KEY S3_SECRET_KEY AIRFLOW_PASSWORD AIRFLOW_JWT_SECRET AIRFLOW_API_SECRET; do
    echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
done > "$file"
echo "AIRFLOW_FERNET_KEY=$(head -c 32 /dev/urandom | base64 | tr '+/' '-_')" >> "$file"
