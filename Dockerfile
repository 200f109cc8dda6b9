FROM python:3.12-slim AS build
RUN python -m venv /opt/graphsvc
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY graphsvc graphsvc
COPY cypher cypher
COPY ontology ontology
RUN /opt/graphsvc/bin/pip install --no-cache-dir .

FROM python:3.12-slim
COPY --from=build /opt/graphsvc /opt/graphsvc
RUN useradd --create-home --uid 1000 graphsvc && install --directory --owner graphsvc /data
USER graphsvc
WORKDIR /data
VOLUME /data
# A container's own loopback can't be reached from outside it. Publish the port on the host's loopback instead.
ENV PATH=/opt/graphsvc/bin:$PATH \
    GRAPHSVC_HOST=0.0.0.0 \
    GRAPHSVC_PORT=8000 \
    GRAPHSVC_TOKEN_FILE=/data/token
EXPOSE 8000 4317
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD python -c "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:$GRAPHSVC_PORT/health')"
ENTRYPOINT ["graphsvc"]
CMD ["serve"]
