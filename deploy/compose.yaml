# On a CPU:      docker compose up -d whisper
# On an AMD card: docker compose up -d whisper-rocm
services:
  whisper: &whisper
    build: { context: .., dockerfile: deploy/Dockerfile, target: cpu }
    command: --model base --language en
    # Wyoming has no authentication. This opens it to every network that the host is on.
    ports: ["10300:10300"]
    volumes: ["./data:/data"]
    restart: unless-stopped
    stop_grace_period: 1m

  whisper-rocm:
    <<: *whisper
    profiles: [rocm]
    build: { context: .., dockerfile: deploy/Dockerfile, target: rocm }
    command: --model turbo --language en --device hip
    devices: [/dev/kfd, /dev/dri]
