# Keepwell on PostgreSQL. docs/deployment.md says how to start it.
name: keepwell

services:
  keepwell:
    build: .
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    # Keys and KEEPWELL_* settings.
    env_file: .env
    environment:
      KEEPWELL_DATABASE: postgresql://keepwell@postgres/keepwell
      # Outside the URL, so that it may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    ports:
      # For a proxy on this machine that does TLS.
      - 127.0.0.1:8000:8000
    volumes:
      - ./config:/config:ro
      - models:/data
    # Longer than server.drain_seconds, so that running turns can finish.
    stop_grace_period: 40s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: keepwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, keepwell]
      interval: 5s
      retries: 20

volumes:
  database:
  models:
