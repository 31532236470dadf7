# Copy .env.example to .env, fill it in, and run `docker compose up --build`. See docs/operations.md.
name: label-studio-dav

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 5m

x-dav: &dav
  <<: *service
  build: .
  init: true
  cap_drop: [ALL]
  stop_grace_period: 30s
  env_file: [{ path: dav.env, required: false }]
  environment:
    LABEL_STUDIO_URL: http://label-studio.internal:8080
    LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:?see .env.example}
    DAV_STUDIO_LINK: ${LABEL_STUDIO_HOST:-http://localhost:8080}
    DAV_DATABASE_URL: postgresql://dav:${POSTGRES_PASSWORD:?see .env.example}@postgres:5432/dav
    DAV_REDIS_URL: redis://:${REDIS_PASSWORD:?see .env.example}@redis:6379/0
  volumes: ["models:/data"]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  label-studio:
    <<: *service
    image: heartexlabs/label-studio:1.23.2
    user: "1001"
    environment:
      LABEL_STUDIO_HOST: ${LABEL_STUDIO_HOST:-http://localhost:8080}
      CSRF_TRUSTED_ORIGINS: ${LABEL_STUDIO_HOST:-http://localhost:8080}
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:?see .env.example}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?see .env.example}
      LABEL_STUDIO_USER_TOKEN: ${LABEL_STUDIO_API_KEY:?see .env.example}
      LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN: "true"
      DISABLE_SIGNUP_WITHOUT_LINK: "true"
      # With either guard on, Label Studio refuses a backend on a private network such as this one.
      ML_BLOCK_LOCAL_IP: "false"
      SSRF_PROTECTION_ENABLED: "false"
      COLLECT_ANALYTICS: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
      # After an import of predictions, recount their tasks and not the whole project.
      fflag_fix_back_4620_memory_efficient_predictions_import_08012025_short: "true"
      # On SQLite, an import that meets another write loses its annotations. See docs/getting-started.md for the cure.
      DJANGO_DB: postgresql
      POSTGRE_HOST: postgres
      POSTGRE_PORT: "5432"
      POSTGRE_NAME: label_studio
      POSTGRE_USER: dav
      POSTGRE_PASSWORD: ${POSTGRES_PASSWORD:?see .env.example}
    ports: ["127.0.0.1:8080:8080"]
    networks:
      default: { aliases: [label-studio.internal] }
    volumes: ["label-studio:/label-studio/data"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]

  backend:
    <<: *dav
    command: [label-studio-dav, serve, --host, 0.0.0.0, --port, "9090"]
    ports: ["127.0.0.1:9090:9090"] # for the console
    networks:
      default: { aliases: [dav.internal] } # Label Studio sends no webhooks to a name without a dot
    healthcheck:
      <<: *health
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/health')"]

  worker:
    <<: *dav
    command: [label-studio-dav, worker]
    deploy: { replicas: 2 } # each works on one project at a time
    healthcheck:
      <<: *health
      test: [CMD, python3, -c, "import os, redis; redis.from_url(os.environ['DAV_REDIS_URL']).ping()"]

  redis: # It only wakes workers, so it saves nothing.
    <<: *service
    image: redis:7-alpine
    user: redis
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?see .env.example}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see .env.example}
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -e, -h, 127.0.0.1, -p, "6379", ping]

  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    shm_size: 256mb
    environment:
      POSTGRES_USER: dav
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see .env.example}
      POSTGRES_DB: dav
    configs: [{ source: second-database, target: /docker-entrypoint-initdb.d/label-studio.sql }]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, dav]

configs:
  second-database:
    content: CREATE DATABASE label_studio;

volumes:
  label-studio:
  models:
  postgres:
