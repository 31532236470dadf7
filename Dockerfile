FROM python:3.14-slim AS build
RUN python -m venv /opt/dav
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY backend backend
RUN /opt/dav/bin/pip install --no-cache-dir --constraint requirements.lock ".[postgres]"

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home --home-dir /data dav
COPY --from=build /opt/dav /opt/dav
ENV PATH=/opt/dav/bin:$PATH PYTHONUNBUFFERED=1 DAV_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 9090
CMD ["label-studio-dav", "serve", "--host", "0.0.0.0"]
