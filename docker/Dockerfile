# From the repository's root:
#   docker build -f docker/Dockerfile -t gradserve .
#   docker run -p 8080:8080 -v models:/models -e GRADSERVE_API_KEY=KEY gradserve
# Without a key the server makes one up and prints it. docs/deployment.md has the rest.

ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
COPY tools/deps tools/packages tools/
RUN tools/deps build
COPY . .
RUN make -j"$(nproc)" CFLAGS='-O2 -fstack-protector-strong' LDFLAGS='-s -Wl,-z,now'

FROM ${BASE}
COPY tools/deps tools/packages /tmp/tools/
# Any user may make its private folder in the cache, so that --user works with a read-only root.
RUN /tmp/tools/deps libraries drivers compiler lapack container \
    && apt-get clean \
    && rm -rf /tmp/tools /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --shell /usr/sbin/nologin gradserve \
    && install -d -o gradserve -g gradserve /models \
    && install -d -m 1777 /var/cache/gradserve
COPY --from=build /src/build/gradserve /src/docker/healthcheck /usr/local/bin/
COPY LICENSE /usr/share/doc/gradserve/

# Tells EGL of NVIDIA's driver, where a runtime mounts that driver but not this file.
COPY docker/10_nvidia.json /usr/share/glvnd/egl_vendor.d/

# Weights are mapped from files in TMPDIR, and /var/tmp may be read-only.
# NVIDIA's container toolkit mounts its EGL driver only if asked for "graphics".
ENV GRADSERVE_HOST=0.0.0.0 \
    GRADSERVE_MODELS=/models \
    XDG_CACHE_HOME=/var/cache/gradserve \
    TMPDIR=/var/cache/gradserve \
    NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility

# Numbers, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
VOLUME ["/models", "/var/cache/gradserve"]
EXPOSE 8080
# It first passes when every model has loaded.
HEALTHCHECK --interval=10s --timeout=30s --start-period=5m CMD ["healthcheck"]
ENTRYPOINT ["gradserve"]
