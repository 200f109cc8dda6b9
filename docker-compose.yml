# Neo4j and the service. All ports are published on loopback only. See docs/deployment.md.
services:
  neo4j:
    image: neo4j:5.26-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters, with no slash}
      # The guards of graphsvc/neo4j_server/config.py.
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_server_http_enabled: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: "0.0.0.0/0,::/0"
      NEO4J_db_transaction_timeout: 10m
      NEO4J_server_bolt_telemetry_enabled: "false"
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 2g
      NEO4J_db_memory_transaction_max: 1g
    ports:
      - "127.0.0.1:7687:7687"
    volumes:
      - neo4j-data:/data
    healthcheck:
      # The image takes any other NEO4J_ variable for a setting, so the login is derived here.
      test: ["CMD-SHELL", 'NEO4J_USERNAME=neo4j NEO4J_PASSWORD="$${NEO4J_AUTH#*/}" cypher-shell "RETURN 1"']
      interval: 15s
      timeout: 15s
      retries: 5
      start_period: 120s
    stop_grace_period: 2m

  graphsvc:
    build: .
    restart: unless-stopped
    depends_on:
      neo4j:
        condition: service_healthy
    environment:
      GRAPHSVC_STORE: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters, with no slash}
      GRAPHSVC_TOKEN: ${GRAPHSVC_TOKEN:-} # if empty, one is generated in /data/token
      GRAPHSVC_SEND_TOKEN: ${GRAPHSVC_SEND_TOKEN:-} # if both are empty, one is generated in /data/send-token
      GRAPHSVC_WEBHOOK_URL: ${GRAPHSVC_WEBHOOK_URL:-}
      GRAPHSVC_ALLOWED_HOSTS: graphsvc,${GRAPHSVC_ALLOWED_HOSTS:-}
    ports:
      - "127.0.0.1:8000:8000"
      - "127.0.0.1:4317:4317"
    volumes:
      - graphsvc-data:/data
    stop_grace_period: 1m
    # The health check is the image's own.

volumes:
  neo4j-data:
  graphsvc-data:
