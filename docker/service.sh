#!/usr/bin/env bash
# Runs one service of docker-compose.yaml. They share a network and the folder $SANDBOX_FOLDER.
set -euo pipefail
variables="$SANDBOX_FOLDER/variables"

case "$1" in
  sandbox)
    dags="$AIRFLOW__CORE__DAGS_FOLDER"
    # Its certificate goes in the shared folder too.
    TMPDIR="$SANDBOX_FOLDER" exec airflow-dq sandbox \
      --load "$dags/shop/load.sql" --load "$dags/shop/recent.sql" --load "$dags/mart/load.sql" >"$variables"
    ;;
  sandbox-is-up)
    source "$variables"
    exec curl --silent --fail --output /dev/null "$DATAHUB_GMS_URL/health"
    ;;
  *)
    source "$variables"
    if [ -n "${DATAHUB_URL:-}" ]; then
      export DATAHUB_GMS_URL="$DATAHUB_URL"
      export AIRFLOW_CONN_DATAHUB_REST_DEFAULT="{\"conn_type\": \"dq_datahub\", \"host\": \"$DATAHUB_URL\", \"extra\": {\"frontend_url\": \"http://127.0.0.1:9002\"}}"
    fi
    exec "$@"
    ;;
esac
