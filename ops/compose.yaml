# Three broker nodes, and two copies of each service, each with a volume of its own. See docs/deploying.md.
name: quadrille

# It has no credentials, so it has no published port either.
x-nats: &nats
  image: nats:2.15.1-alpine
  restart: unless-stopped

x-quadrille: &quadrille
  image: quadrille
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  environment:
    NATS_URL: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
    QUADRILLE_REPLICAS: "3"
    QUADRILLE_FAILOVER: "true"
    QUADRILLE_PROBE_PORT: "9090"
    QUADRILLE_PUBLIC_URL: http://127.0.0.1:8080
  depends_on: [nats-1, nats-2, nats-3]

x-service: &service
  <<: *quadrille
  restart: unless-stopped
  stop_grace_period: 40s
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9090/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 15s

# A second copy starts after the first, so that an empty volume does not get ahead of one that has data. It starts even
# if the first stays unhealthy, because the first may be waiting for it.
x-after: &after { condition: service_healthy, required: false }

services:
  nats-1:
    <<: *nats
    command: [--config=/etc/nats/quadrille.conf, --store_dir=/data, --server_name=nats-1]
    volumes: [nats-1:/data, "./nats.conf:/etc/nats/quadrille.conf:ro"]

  nats-2:
    <<: *nats
    command: [--config=/etc/nats/quadrille.conf, --store_dir=/data, --server_name=nats-2]
    volumes: [nats-2:/data, "./nats.conf:/etc/nats/quadrille.conf:ro"]

  nats-3:
    <<: *nats
    command: [--config=/etc/nats/quadrille.conf, --store_dir=/data, --server_name=nats-3]
    volumes: [nats-3:/data, "./nats.conf:/etc/nats/quadrille.conf:ro"]

  gateway:
    <<: *service
    build: { context: .., dockerfile: ops/Dockerfile }
    command: [run, gateway]
    volumes: [gateway:/data]
    ports: ["127.0.0.1:8080:8080"]

  gateway-2:
    <<: *service
    command: [run, gateway]
    volumes: [gateway-2:/data]
    ports: ["127.0.0.1:8081:8080"]
    depends_on: { gateway: *after }

  package:
    <<: *service
    command: [run, package]
    volumes: [package:/data]

  package-2:
    <<: *service
    command: [run, package]
    volumes: [package-2:/data]
    depends_on: { package: *after }

  drone:
    <<: *service
    command: [run, drone]
    volumes: [drone:/data]

  drone-2:
    <<: *service
    command: [run, drone]
    volumes: [drone-2:/data]
    depends_on: { drone: *after }

  delivery:
    <<: *service
    command: [run, delivery]
    volumes: [delivery:/data]

  delivery-2:
    <<: *service
    command: [run, delivery]
    volumes: [delivery-2:/data]
    depends_on: { delivery: *after }

  notifier:
    <<: *service
    command: [run, notifier]
    volumes: [notifier:/data]

  notifier-2:
    <<: *service
    command: [run, notifier]
    volumes: [notifier-2:/data]
    depends_on: { notifier: *after }

  simulator:
    <<: *service
    command: [run, simulator]
    profiles: [demo]

  # docker compose run --rm stores backup /backups/NAME
  stores:
    <<: *quadrille
    profiles: [tools]
    volumes: [/data, backups:/backups]

volumes:
  nats-1:
  nats-2:
  nats-3:
  gateway:
  gateway-2:
  package:
  package-2:
  drone:
  drone-2:
  delivery:
  delivery-2:
  notifier:
  notifier-2:
  backups:
