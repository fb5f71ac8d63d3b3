# What root.yaml and worker.yaml share. Every variable in .env reaches the program.
services:
  node:
    image: ${BRAMBLE_IMAGE:-localhost/bramble}
    # Discovery needs broadcasts, and a bridge would add delay to every exchange.
    network_mode: host
    env_file: .env
    environment:
      BRAMBLE_CLUSTER_KEY: ${BRAMBLE_CLUSTER_KEY:?put the key that all nodes share in .env}
    restart: unless-stopped
    stop_grace_period: 40s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: json-file
      options: {max-size: 5m, max-file: "2"}
