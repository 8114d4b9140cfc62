# docker compose up                  with a worker on the CPUs
# docker compose --profile gpu up    also with a worker on the GPUs, as the cluster "gpu"
#
# Ports are published on loopback only. Add keys to the policy before you open them wider.
name: rendergate

x-rendergate: &rendergate
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 45s
  depends_on: [nats]
  environment:
    RENDERGATE_NATS: nats://nats:4222
    RENDERGATE_NATS_TOKEN: ${NATS_TOKEN:-only-within-this-network}

services:
  nats:
    image: nats:2.15
    command: [--config, /etc/nats/server.conf]
    restart: unless-stopped
    environment:
      NATS_LISTEN: 0.0.0.0:4222
      NATS_TOKEN: '"${NATS_TOKEN:-only-within-this-network}"'
      NATS_DATA: '"/data"'
    volumes: [./deploy/nats/server.conf:/etc/nats/server.conf:ro, nats:/data]

  scheduler:
    <<: *rendergate
    command: [rendergate-scheduler, --listen, "0.0.0.0:8470", --no-auth]
    ports: ["127.0.0.1:8470:8470"]
    volumes: [scheduler:/data]

  worker:
    <<: *rendergate
    command: [rendergate-worker, --listen, "0.0.0.0:8471"]
    volumes: [worker-cache:/cache]

  gpu-worker:
    <<: *rendergate
    profiles: [gpu]
    command: [rendergate-worker, --listen, "0.0.0.0:8471", --cluster, gpu, --require-gpu]
    # Compiled kernels and shaders outlive the container.
    volumes: [gpu-worker-cache:/cache]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu, compute, graphics, utility]}]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./deploy/prometheus:/etc/prometheus:ro, prometheus:/prometheus]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/rendergate.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  nats:
  scheduler:
  worker-cache:
  gpu-worker-cache:
  prometheus:
