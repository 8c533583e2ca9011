FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --locked --release --bin splitkey \
    && hack/rootfs.sh target/release/splitkey /rootfs

FROM scratch
COPY --from=build /rootfs/ /
LABEL org.opencontainers.image.title="splitkey" \
      org.opencontainers.image.description="A Kubernetes operator for things that reach only NATS" \
      org.opencontainers.image.licenses="Apache-2.0"
# Numeric, so that the kubelet can see that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/splitkey"]
