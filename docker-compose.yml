# The production stack on one machine. It has no default secrets; make them once:
#
#   umask 077
#   for name in SLIPMAP_API_KEY POSTGRES_PASSWORD REDIS_PASSWORD S3_SECRET_KEY; do
#     echo "$name=$(openssl rand -hex 32)"; done > .env
#   docker compose up --detach --wait
name: slipmap

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: slipmap
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?see the top of docker-compose.yml}

x-settings: &settings
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  SLIPMAP_DATABASE_URL: postgresql://slipmap:${POSTGRES_PASSWORD:?see the top of docker-compose.yml}@postgres:5432/slipmap
  SLIPMAP_BROKER_URL: redis://:${REDIS_PASSWORD:?see the top of docker-compose.yml}@redis:6379/0
  SLIPMAP_STORAGE_URL: s3://slipmap/files

x-service: &service
  restart: unless-stopped
  logging: { driver: local } # It rotates. The default driver's log grows until the disk is full.

x-slipmap: &slipmap
  <<: *service
  build: .
  init: true
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Any other SLIPMAP_* setting goes in this file.
  env_file: [{ path: slipmap.env, required: false }]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
    s3: { condition: service_healthy }

services:
  # The API and the workers each bring the database up to date as they start.
  api:
    <<: *slipmap
    command: [slipmap, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      SLIPMAP_API_KEY: ${SLIPMAP_API_KEY:?see the top of docker-compose.yml}
    # Loopback only: put a proxy with TLS in front before opening it to a network.
    ports: ["${SLIPMAP_LISTEN:-127.0.0.1:8000}:8000"]

  worker:
    <<: *slipmap
    command: [slipmap, worker]
    environment: *settings
    healthcheck:
      test: [CMD, slipmap, worker, --check]
      interval: 60s
      start_period: 30s
      start_interval: 5s

  postgres:
    <<: *service
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: slipmap
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of docker-compose.yml}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, slipmap]
      interval: 5s

  # It carries only hints, without which jobs still run, so it keeps nothing on disk.
  redis:
    <<: *service
    image: redis:7-alpine
    command:
      - redis-server
      - --save
      - ""
      - --requirepass
      - ${REDIS_PASSWORD:?see the top of docker-compose.yml}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see the top of docker-compose.yml}
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s

  s3:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    # Its filer serves any object with no key, so only the S3 port leaves the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment: *s3-keys
    volumes: ["files:/data"]
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:8333/healthz"]
      interval: 5s

volumes:
  database:
  files:
