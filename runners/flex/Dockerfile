# One image, as Dataflow's worker and as a Flex Template's launcher. Build it from the top of the checkout:
#   docker build --file runners/flex/Dockerfile --tag IMAGE .
FROM python:3.11-slim

COPY --from=apache/beam_python3.11_sdk:2.79.0 /opt/apache/beam /opt/apache/beam
COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

WORKDIR /opt/augbeam
COPY . .
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode '.[s3]' imagecorruptions-imaug \
        --constraints requirements/constraints.txt --excludes requirements/excluded.txt

WORKDIR /tmp
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/augbeam/runners/flex/main.py
# Everything is installed already, so the worker needs no virtual environment of its own.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENTRYPOINT ["/opt/apache/beam/boot"]
