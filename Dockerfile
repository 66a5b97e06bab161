FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
COPY examples examples
RUN python -m venv /opt/keepwell \
    && /opt/keepwell/bin/pip install --no-cache-dir -c constraints.txt ".[postgres,office]"

FROM python:3.11-slim
COPY --from=build /opt/keepwell /opt/keepwell
RUN useradd --uid 10001 --create-home keepwell && install -d -o keepwell /data /config
USER 10001
ENV PATH=/opt/keepwell/bin:$PATH KEEPWELL_HOME=/data/home HF_HOME=/data/models
VOLUME /data
# keepwell.toml is read from here, if there is one.
WORKDIR /config
EXPOSE 8000
# The first start downloads the embedder.
HEALTHCHECK --start-period=5m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
CMD ["keepwell", "serve", "--host", "0.0.0.0"]
