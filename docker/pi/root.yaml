# The root Pi, with both keys in .env:  docker compose -p bramble -f root.yaml up --detach
services:
  root:
    extends: {file: node.yaml, service: node}
    command: [serve]
    environment:
      BRAMBLE_API_KEY: ${BRAMBLE_API_KEY:?the API is open to the LAN, so put a key for it in .env}
      BRAMBLE_HOST: ${BRAMBLE_HOST:-0.0.0.0}
      BRAMBLE_DISCOVER: ${BRAMBLE_DISCOVER:-true}
      BRAMBLE_MODEL: ${BRAMBLE_MODEL:-ibm-granite/granite-4.0-350m}
      BRAMBLE_MODELS: ${BRAMBLE_MODELS-sentence-transformers/all-MiniLM-L6-v2}
      BRAMBLE_QUANTIZE: ${BRAMBLE_QUANTIZE:-q8_0}
    volumes:
      - downloads:/var/cache/bramble
      - ${BRAMBLE_MODEL_FOLDER:-/srv/models}:/models:ro
    mem_limit: ${BRAMBLE_ROOT_MEMORY:-0}

volumes:
  downloads:
