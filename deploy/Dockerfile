# From the repository's root: docker build --file deploy/Dockerfile --tag vpa-index:0.3.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# jemalloc must be built for the largest page size of any node: 64 KiB on some ARM kernels.
RUN if [ "$(uname -m)" = aarch64 ]; then export JEMALLOC_SYS_WITH_LG_PAGE=16; fi; \
    cargo build --release --locked --bin vpa-index

# A release puts the binaries that it has built in this stage's place, by --build-context.
FROM scratch AS binaries
ARG TARGETARCH
COPY --from=build /source/target/release/vpa-index /linux-$TARGETARCH/vpa-index

# The C library and CA certificates, and no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
ARG TARGETARCH
COPY --from=binaries /linux-$TARGETARCH/vpa-index /usr/local/bin/vpa-index
COPY LICENSE /usr/share/doc/vpa-index/LICENSE
# By number, or the kubelet cannot tell that it isn't root.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/vpa-index"]
CMD ["--help"]
