services:
  oddsmith:
    build: .
    ports:
      # Loopback only: without keys, whoever reaches the port can train, read and delete models.
      - "127.0.0.1:8000:8000"
    environment:
      # Keys that are set in your shell or in .env apply all the same.
      ODDSMITH_NO_AUTH: "true"
      ODDSMITH_API_KEYS: ${ODDSMITH_API_KEYS:-}
      ODDSMITH_PREDICT_KEYS: ${ODDSMITH_PREDICT_KEYS:-}
      # The name by which other containers call this one.
      ODDSMITH_ALLOWED_HOSTS: oddsmith
    volumes:
      - models:/data
    init: true
    stop_grace_period: 20s
    restart: unless-stopped

volumes:
  models:
