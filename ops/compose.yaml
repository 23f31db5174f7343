# One broker, and one container and one volume for each service. See docs/deploying.md.
name: quadrille

x-quadrille: &quadrille
  image: quadrille
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  environment: &settings
    NATS_URL: nats://nats:4222
    QUADRILLE_PROBE_PORT: "9090"
    QUADRILLE_PUBLIC_URL: http://127.0.0.1:8080

x-service: &service
  <<: *quadrille
  restart: unless-stopped
  stop_grace_period: 40s
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9090/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 15s

services:
  # It has no credentials, so it has no published port either.
  nats:
    image: nats:2.15.1-alpine
    command: [--config=/etc/nats/quadrille.conf, --jetstream, --store_dir=/data]
    restart: unless-stopped
    volumes: [nats:/data, "./nats.conf:/etc/nats/quadrille.conf:ro"]

  first-key:
    <<: *quadrille
    build: { context: .., dockerfile: ops/Dockerfile }
    entrypoint: [quadrille-first-key]
    volumes: [gateway:/data]

  gateway:
    <<: *service
    command: [run, gateway]
    volumes: [gateway:/data]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      first-key: { condition: service_completed_successfully }

  package:
    <<: *service
    command: [run, package]
    volumes: [package:/data]

  drone:
    <<: *service
    command: [run, drone]
    volumes: [drone:/data]

  delivery:
    <<: *service
    command: [run, delivery]
    volumes: [delivery:/data]

  notifier:
    <<: *service
    command: [run, notifier]
    volumes: [notifier:/data]

  simulator:
    <<: *service
    command: [run, simulator]
    profiles: [demo]

  # docker compose run --rm stores backup /backups/NAME
  stores:
    <<: *quadrille
    entrypoint: [quadrille-stores]
    profiles: [tools]
    environment:
      <<: *settings
      QUADRILLE_DATA: /stores/gateway
    volumes:
      - gateway:/stores/gateway
      - package:/stores/package
      - drone:/stores/drone
      - delivery:/stores/delivery
      - notifier:/stores/notifier
      - backups:/backups

volumes: { nats: {}, gateway: {}, package: {}, drone: {}, delivery: {}, notifier: {}, backups: {} }
