# The server alone: build atlases elsewhere and mount them. See docs/deployment.md.
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/atlaspress \
    && /opt/atlaspress/bin/pip install --no-cache-dir "/source[postgres]"

FROM python:3.13-slim
COPY --from=build /opt/atlaspress /opt/atlaspress
RUN useradd --uid 1000 atlaspress && install -d -o atlaspress -m 700 /state
ENV PATH=/opt/atlaspress/bin:$PATH ATLASPRESS_STATE=/state ATLASPRESS_PUBLIC_URL=http://localhost:8000
USER atlaspress
VOLUME /state
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["atlaspress"]
CMD ["serve", "/atlas", "--host", "0.0.0.0", "--port", "8000"]
