# From the repository's root:
#   docker build -f docker/Dockerfile -t gradserve .
#   docker run -p 8080:8080 -v models:/models -e GRADSERVE_API_KEY=KEY gradserve
# Without a key the server makes one up and prints it. Add --gpus all for NVIDIA's GPUs.

ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
COPY tools/deps tools/packages tools/
RUN tools/deps build
COPY . .
RUN make -j"$(nproc)" LDFLAGS=-s

FROM ${BASE}
COPY tools/deps tools/packages /tmp/tools/
RUN /tmp/tools/deps libraries drivers compiler \
    && apt-get clean \
    && rm -rf /tmp/tools /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --shell /usr/sbin/nologin gradserve \
    && install -d -o gradserve -g gradserve /var/cache/gradserve /models
COPY --from=build /src/build/gradserve /usr/local/bin/
COPY LICENSE /usr/share/doc/gradserve/

# Compiled kernels are kept under XDG_CACHE_HOME: a volume there spares a restart the work.
# NVIDIA's container toolkit (1.12 or later) mounts its EGL driver only if asked for "graphics".
ENV GRADSERVE_HOST=0.0.0.0 \
    GRADSERVE_MODELS=/models \
    XDG_CACHE_HOME=/var/cache/gradserve \
    NVIDIA_DRIVER_CAPABILITIES=graphics,utility

# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
VOLUME /models
EXPOSE 8080
ENTRYPOINT ["gradserve"]
