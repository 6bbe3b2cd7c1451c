# From the repository's root:
#   docker build -f deploy/Dockerfile -t latimer .
#   docker build -f deploy/Dockerfile -t latimer:rocm --target rocm .
#
# Both speak Wyoming on port 10300. With an API key they do so only if --uri is given.

FROM rust:1.95-bookworm AS source
WORKDIR /src
COPY . .

FROM source AS build-cpu
RUN cargo build --locked --release --package latimer-cli

# With every AMD architecture's kernels inside, no card has to compile its own.
FROM source AS build-rocm
RUN apt-get update && apt-get install -y --no-install-recommends clang-22 lld-22
RUN cargo xtask build --arch all

# This base has the HIP runtime. Its `-complete` variant adds hipBLAS, which speeds up the encoder.
# Releases before 7.2 crash on gfx1151.
FROM rocm/dev-ubuntu-24.04:7.2.4 AS rocm
COPY --from=build-rocm /src/target/release/latimer /usr/local/bin/
ENV LATIMER_CACHE_DIR=/data/kernels
VOLUME /data
EXPOSE 10300
ENTRYPOINT ["latimer", "serve", "--default-uri", "tcp://0.0.0.0:10300", "--data-dir", "/data"]

FROM debian:bookworm-slim AS cpu
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build-cpu /src/target/release/latimer /usr/local/bin/
ENV LATIMER_CACHE_DIR=/data/cache
VOLUME /data
EXPOSE 10300
ENTRYPOINT ["latimer", "serve", "--default-uri", "tcp://0.0.0.0:10300", "--data-dir", "/data"]
