FROM python:3.13-slim AS build
WORKDIR /source
COPY requirements/runtime.txt requirements/
RUN python -m venv /opt/evalsmith && /opt/evalsmith/bin/pip install --no-cache-dir --requirement requirements/runtime.txt
COPY . .
RUN /opt/evalsmith/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
# Recordings and `against` need git. The mounted folder belongs to another user than the server's.
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory /data
COPY --from=build /opt/evalsmith /opt/evalsmith
# A published port cannot reach the container's loopback. Beyond loopback the server insists on
# EVALSMITH_HTTP_TOKEN.
ENV PATH=/opt/evalsmith/bin:$PATH EVALSMITH_HTTP_HOST=0.0.0.0
# The only folder that the server reads. Mount your data here.
WORKDIR /data
USER 10001:10001
EXPOSE 3333
CMD ["evalsmith-mcp"]
