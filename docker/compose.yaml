# A root and workers on one machine, with the chat page at http://127.0.0.1:8080. Settings: see .env.example.
#
#   docker compose up
#   docker compose up --detach --scale worker=3

x-node: &node
  image: ${BRAMBLE_IMAGE:-localhost/bramble}
  # So that a mistake ends in its one line. For a server that outlives a reboot, choose unless-stopped.
  restart: ${BRAMBLE_RESTART:-no}
  # Running requests get 30 seconds.
  stop_grace_period: 40s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node-settings: &node-settings
  BRAMBLE_CLUSTER_KEY: ${BRAMBLE_CLUSTER_KEY:-}
  # Without that key, the first container to start makes one here.
  SHARED_KEY_FILE: /var/lib/bramble/cluster.key
  # The containers share this machine's cores.
  BRAMBLE_NTHREADS: ${BRAMBLE_NTHREADS:-1}
  BRAMBLE_LOG_LEVEL: ${BRAMBLE_LOG_LEVEL:-}

services:
  worker:
    <<: *node
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE: ${BRAMBLE_BASE:-debian:bookworm-slim}
    command: [worker]
    environment:
      <<: *node-settings
      BRAMBLE_SHARD_CACHE_SIZE: ${BRAMBLE_SHARD_CACHE_SIZE:-}
    volumes:
      - key:/var/lib/bramble
      # Workers can share a cache: every row has a place of its own in it.
      - shards:/var/cache/bramble
    mem_limit: ${BRAMBLE_WORKER_MEMORY:-0}
    deploy:
      replicas: ${BRAMBLE_WORKER_COUNT:-2}

  root:
    <<: *node
    # The workers' service builds the image.
    pull_policy: never
    depends_on: [worker]
    command: [serve, --host, 0.0.0.0, --workers, worker]
    environment:
      <<: *node-settings
      BRAMBLE_MODEL: ${BRAMBLE_MODEL:-ibm-granite/granite-4.0-350m}
      BRAMBLE_MODELS: ${BRAMBLE_MODELS-sentence-transformers/all-MiniLM-L6-v2}
      BRAMBLE_QUANTIZE: ${BRAMBLE_QUANTIZE:-q8_0}
      BRAMBLE_TOKENIZER: ${BRAMBLE_TOKENIZER:-}
      BRAMBLE_DRAFT_MODEL: ${BRAMBLE_DRAFT_MODEL:-}
      BRAMBLE_MAX_SEQ_LEN: ${BRAMBLE_MAX_SEQ_LEN:-}
      BRAMBLE_MAX_QUEUE: ${BRAMBLE_MAX_QUEUE:-}
      BRAMBLE_API_KEY: ${BRAMBLE_API_KEY:-}
      BRAMBLE_CORS_ORIGINS: ${BRAMBLE_CORS_ORIGINS:-}
      BRAMBLE_ALLOWED_HOSTS: ${BRAMBLE_ALLOWED_HOSTS:-}
      HF_TOKEN: ${HF_TOKEN:-}
      HF_ENDPOINT: ${HF_ENDPOINT:-}
    ports:
      - ${BRAMBLE_PUBLISH:-127.0.0.1:8080}:8080
    volumes:
      - key:/var/lib/bramble
      - downloads:/var/cache/bramble
      - ${BRAMBLE_MODEL_FOLDER:-models}:/models:ro
    mem_limit: ${BRAMBLE_ROOT_MEMORY:-0}

volumes:
  key:
  shards:
  downloads:
  models:
