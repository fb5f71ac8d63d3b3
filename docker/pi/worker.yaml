# Each worker Pi, with the cluster key in .env:  docker compose -p bramble -f worker.yaml up --detach
services:
  worker:
    extends: {file: node.yaml, service: node}
    command: [worker]
    volumes:
      - shards:/var/cache/bramble
    mem_limit: ${BRAMBLE_WORKER_MEMORY:-0}

volumes:
  shards:
