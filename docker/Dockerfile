# Build from the top of the checkout, with scripts/image or: docker build -f docker/Dockerfile -t localhost/bramble .
# Every step runs on the builder's own architecture, so a PC makes the arm64 image with no emulator.

# Debian 12 or later. It supplies the compiler, and its archive supplies the image's libraries.
ARG BASE=debian:bookworm-slim

# The classic builder has no BUILDPLATFORM, and takes "linux" to mean its own.
FROM --platform=${BUILDPLATFORM:-linux} ${BASE} AS package
SHELL ["/bin/bash", "-euo", "pipefail", "-c"]
WORKDIR /src
COPY scripts/setup.sh scripts/
# The program embeds its libraries' licences, which a slim base may tell dpkg to drop.
RUN echo 'path-include /usr/share/doc/*' >/etc/dpkg/dpkg.cfg.d/zz-licences; \
    source scripts/setup.sh; prepare_to_build; install_packages dpkg-dev
ARG TARGETARCH
COPY scripts/setup_packages.sh scripts/
RUN source scripts/setup_packages.sh; choose_package_arch "${TARGETARCH:-}"; prepare_to_package

COPY CMakeLists.txt ./
COPY cmake cmake
COPY docs/openapi.json docs/
COPY web web
COPY net net
COPY engine engine
COPY server server
RUN source scripts/setup_packages.sh; choose_package_arch "${TARGETARCH:-}"; build_for_package

COPY config config
COPY packaging packaging
COPY scripts/package scripts/
RUN package=$(scripts/package "${TARGETARCH:-}"); install -D -m 644 -t /package "$package"

FROM package AS files
COPY docker/make_root.sh docker/entrypoint.sh docker/
ARG WITH_GPU
RUN bash docker/make_root.sh /package/*.deb /files/root; mkdir -p /files/var/{cache,lib}/bramble

FROM scratch
COPY --from=files /files/root /
# Numeric, so that Kubernetes can tell that it is not root. New volumes take the owner of these folders.
COPY --from=files --chown=10001:10001 /files/var /var
USER 10001:10001
LABEL org.opencontainers.image.title=Bramble \
      org.opencontainers.image.description="Language models across the machines of a LAN, behind the APIs of OpenAI, Anthropic and Ollama"
ENV PATH=/usr/bin XDG_CACHE_HOME=/var/cache MESA_SHADER_CACHE_DIR=/var/cache/bramble __GL_SHADER_DISK_CACHE_PATH=/var/cache/bramble
VOLUME /var/cache/bramble
EXPOSE 8080 9999 9999/udp
# The first start downloads the model.
HEALTHCHECK --interval=10s --timeout=10s --start-period=30m CMD ["/entrypoint.sh", "--check"]
ENTRYPOINT ["/entrypoint.sh"]
CMD ["serve"]
