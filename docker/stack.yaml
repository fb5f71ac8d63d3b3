# A worker on every node of a swarm, and the root on a manager. See docs/docker.md.
#
#   docker stack deploy --resolve-image never --compose-file docker/stack.yaml bramble
#
# Swarm reads no .env: export the variables.
version: "3.8"

x-node: &node
  image: ${BRAMBLE_IMAGE:-localhost/bramble}
  networks: [lan]
  stop_grace_period: 40s
  read_only: true
  cap_drop: [ALL]
  logging:
    driver: json-file
    options: {max-size: 5m, max-file: "2"}

services:
  worker:
    <<: *node
    command: [worker, --cluster-key-file, /run/secrets/cluster-key]
    environment:
      BRAMBLE_NTHREADS: ${BRAMBLE_NTHREADS:-}
      BRAMBLE_SHARD_CACHE_SIZE: ${BRAMBLE_SHARD_CACHE_SIZE:-}
    secrets: [cluster-key]
    volumes: ["shards:/var/cache/bramble"]
    deploy:
      mode: global
      placement:
        constraints: ["node.labels.bramble.worker != no"]
      restart_policy: {delay: 10s}

  root:
    <<: *node
    command: [serve, --host, 0.0.0.0, --discover, --cluster-key-file, /run/secrets/cluster-key,
              --api-key-file, /run/secrets/api-key]
    environment:
      BRAMBLE_MODEL: ${BRAMBLE_MODEL:-ibm-granite/granite-4.0-350m}
      BRAMBLE_MODELS: ${BRAMBLE_MODELS-sentence-transformers/all-MiniLM-L6-v2}
      BRAMBLE_QUANTIZE: ${BRAMBLE_QUANTIZE:-q8_0}
      BRAMBLE_MAX_SEQ_LEN: ${BRAMBLE_MAX_SEQ_LEN:-}
      BRAMBLE_NTHREADS: ${BRAMBLE_NTHREADS:-}
      HF_TOKEN: ${HF_TOKEN:-}
    secrets: [cluster-key, api-key]
    volumes:
      - downloads:/var/cache/bramble
      - ${BRAMBLE_MODEL_FOLDER:-models}:/models:ro
    # Swarm kills a task that is not healthy, as a root is while it downloads or waits for a worker.
    healthcheck: {disable: true}
    deploy:
      placement:
        constraints: ["node.role == manager"]
      restart_policy: {delay: 10s}

networks:
  # Each node's own network: an overlay would add delay to every exchange, and carries no broadcasts.
  lan: {external: true, name: host}

volumes:
  shards:
  downloads:
  models:

secrets:
  cluster-key:
    file: ${BRAMBLE_KEYS:?export the folder that holds cluster.key and api.key}/cluster.key
  api-key:
    file: ${BRAMBLE_KEYS:?export the folder that holds cluster.key and api.key}/api.key
