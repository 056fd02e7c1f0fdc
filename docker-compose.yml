services:
  oddsmith:
    build: .
    ports:
      # Loopback only: whoever reaches the port can train, read and delete models.
      - "127.0.0.1:8000:8000"
    volumes:
      - models:/data
    init: true
    restart: unless-stopped

volumes:
  models:
