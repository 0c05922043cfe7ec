# Everything, on the CPU: the command line, Airflow and MLflow.
#   docker build -f docker/Dockerfile -t dsdiff-ops .
FROM python:3.11-slim-bookworm AS build
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY docker/install.sh docker/
COPY dsdiff_ops dsdiff_ops
RUN docker/install.sh /opt/venv all "$TORCH_INDEX" s3fs boto3 psycopg2-binary apache-airflow-providers-postgres

FROM python:3.11-slim-bookworm
# LightGBM needs OpenMP, and Spark 4 needs Java 17 and `ps`.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home dsdiff && install --directory --owner dsdiff /home/dsdiff/state
COPY --from=build /opt/venv /opt/venv
COPY dags/*.py /opt/dsdiff/dags/
COPY plugins /opt/dsdiff/plugins
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 DO_NOT_TRACK=1 MLFLOW_DISABLE_TELEMETRY=true
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /home/dsdiff
CMD ["dsdiff", "--help"]
