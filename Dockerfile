FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY service service
# `s3`, `dask` or `s3,dask`.
ARG EXTRAS=
RUN python -m venv --without-pip /opt/oddsmith \
    && pip --python /opt/oddsmith/bin/python install --no-cache-dir -c constraints.txt \
        ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home oddsmith && install -d -o oddsmith /data
COPY --from=build /opt/oddsmith /opt/oddsmith
ENV PATH=/opt/oddsmith/bin:$PATH \
    ODDSMITH_HOST=0.0.0.0 \
    ODDSMITH_PORT=8000 \
    ODDSMITH_STORE=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# http.client, because the image has no curl and urllib would obey a proxy variable.
HEALTHCHECK --interval=30s --timeout=5s --start-period=20s CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['ODDSMITH_PORT'])); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["oddsmith"]
CMD ["serve"]
