# Airflow, MLflow, Postgres and an S3-compatible store on one machine. See docs/gpu.md.
#   docker/secrets.sh && docker compose -f docker/compose.yaml up --build
name: dsdiff

x-store-login: &store-login
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run docker/secrets.sh}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run docker/secrets.sh}

x-store-client: &store-client
  <<: *store-login
  AWS_ENDPOINT_URL: http://store:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-airflow: &airflow
  image: dsdiff-ops
  pull_policy: never
  restart: unless-stopped
  environment:
    <<: *store-client
    DSDIFF_HOME: s3://dsdiff/home
    DSDIFF_MONITORS: /monitors
    DSDIFF_MLFLOW_UI: http://127.0.0.1:${MLFLOW_PORT:-5000}
    MLFLOW_TRACKING_URI: http://mlflow:5000
    HF_HOME: /home/dsdiff/state/models
    AIRFLOW_HOME: /home/dsdiff/state/airflow
    AIRFLOW_PASSWORD: ${AIRFLOW_PASSWORD:?run docker/secrets.sh}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://dsdiff:${POSTGRES_PASSWORD:?run docker/secrets.sh}@postgres/airflow
    AIRFLOW__CORE__DAGS_FOLDER: /opt/dsdiff/dags
    AIRFLOW__CORE__PLUGINS_FOLDER: /opt/dsdiff/plugins
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run docker/secrets.sh}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /home/dsdiff/state/passwords.json
    AIRFLOW__API__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_API_SECRET:?run docker/secrets.sh}
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run docker/secrets.sh}
  volumes:
    - state:/home/dsdiff/state
    - ${MONITORS:-../dags/monitors}:/monitors:ro
    - ${DATA:-./data}:/data:ro
  depends_on:
    setup: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: dsdiff
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/secrets.sh}
      POSTGRES_DB: airflow
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/mlflow.sql}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dsdiff, --dbname, mlflow]
      interval: 3s
      retries: 40

  store:
    image: chrislusf/seaweedfs:4.00
    user: seaweed
    restart: unless-stopped
    command: [server, -s3, -dir=/data]
    environment: *store-login
    volumes:
      - store:/data

  setup:
    <<: *airflow
    build: {context: .., dockerfile: docker/Dockerfile}
    pull_policy: build
    restart: on-failure:10  # the store takes a few seconds to accept a bucket
    command:
      - sh
      - -ec
      - |
        python -c 'import s3fs; s3fs.S3FileSystem().makedirs("dsdiff", exist_ok=True)'
        umask 077
        echo "{\"admin\": \"$$AIRFLOW_PASSWORD\"}" > "$$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"
        airflow db migrate
    depends_on:
      postgres: {condition: service_healthy}
      store: {condition: service_started}

  mlflow:
    image: dsdiff-ops
    pull_policy: never
    restart: unless-stopped
    # Every interface of its own container; the host publishes it on loopback alone.
    command: [mlflow, server, --host, 0.0.0.0, --workers, "1", --artifacts-destination, "s3://dsdiff/mlflow"]
    environment:
      <<: *store-client
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://dsdiff:${POSTGRES_PASSWORD:?run docker/secrets.sh}@postgres/mlflow
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:*,localhost:*
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports:
      - 127.0.0.1:${MLFLOW_PORT:-5000}:5000
    depends_on:
      setup: {condition: service_completed_successfully}

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v2/version')"]
      interval: 5s
      retries: 40

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    depends_on:
      api-server: {condition: service_healthy}

configs:
  databases:
    content: CREATE DATABASE mlflow;

volumes:
  postgres:
  state:
  store:
