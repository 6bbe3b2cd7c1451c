# On a CPU:      docker compose up -d whisper
# On an AMD card: docker compose up -d whisper-rocm
services:
  whisper: &whisper
    build: { context: .., dockerfile: deploy/Dockerfile, target: cpu }
    command: --model base --language en
    # Wyoming has no authentication, and a published port bypasses the host's firewall. If Home
    # Assistant is not on this machine's own network stack, set WYOMING_ADDRESS to this machine's
    # address on a network that you trust.
    ports: ["${WYOMING_ADDRESS:-127.0.0.1}:10300:10300"]
    volumes: ["./data:/data"]
    restart: unless-stopped
    stop_grace_period: 1m

  whisper-rocm:
    <<: *whisper
    profiles: [rocm]
    build: { context: .., dockerfile: deploy/Dockerfile, target: rocm }
    command: --model turbo --language en --device hip
    devices: [/dev/kfd, /dev/dri]
