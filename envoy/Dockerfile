# From the repository's root: docker build -f envoy/Dockerfile -t turnout .

FROM rust:1.100-bookworm AS build
RUN rustup target add wasm32-wasip1
WORKDIR /src
COPY . .
RUN cargo build --locked --release -p turnout

FROM build AS build-demo
RUN cargo build --locked --release -p turnout-tests --bin demo

FROM debian:bookworm-slim AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates openssl \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 0700 -o 10001 -g 10001 /var/lib/turnout /var/lib/turnout-envoy
COPY --from=build /src/target/release/turnout /usr/local/bin/turnout
COPY --chmod=755 envoy/setup.sh /usr/local/bin/turnout-setup
# The bootstrap names this file for Envoy, whose image has it at the same path.
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
USER 10001:10001
WORKDIR /var/lib/turnout

FROM base AS demo
COPY --from=envoyproxy/envoy:v1.40.2 /usr/local/bin/envoy /usr/local/bin/envoy
COPY --from=build-demo /src/target/release/demo /usr/local/bin/demo
CMD ["demo"]

FROM base AS turnout
CMD ["turnout", "--help"]
