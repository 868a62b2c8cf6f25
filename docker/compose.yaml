# Replicas behind HAProxy, on port 8080. From the repository's root, with GRADSERVE_API_KEY set:
#   docker compose -f docker/compose.yaml up --build
name: gradserve

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  ulimits:
    nofile: 65536

services:
  gradserve:
    <<: *hardened
    build:
      context: ..
      dockerfile: docker/Dockerfile
    deploy:
      replicas: 2
    # Reaps what a C compiler leaves behind when it is stopped for taking too long.
    init: true
    environment:
      # Left to themselves, the replicas would each make up a different key.
      GRADSERVE_API_KEY: ${GRADSERVE_API_KEY:?choose a key for the replicas}
      # Optional: a second key, which only predicts, and whether it may also explain.
      GRADSERVE_PREDICT_KEY: ${GRADSERVE_PREDICT_KEY:-}
      GRADSERVE_PREDICT_EXPLAIN: ${GRADSERVE_PREDICT_EXPLAIN:-}
      # Long enough for HAProxy to notice that a replica is stopping.
      GRADSERVE_DRAIN_DELAY: "2"
    # That delay, a request's --timeout, and the wait for slow clients.
    stop_grace_period: 150s
    volumes:
      - models:/models

  proxy:
    <<: *hardened
    image: haproxy:lts
    depends_on:
      gradserve:
        condition: service_healthy
    ports:
      - "${PUBLISH:-127.0.0.1:8080}:8000"
    stop_grace_period: 150s
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro

volumes:
  models:
