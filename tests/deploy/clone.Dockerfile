# make install must bring in what the server needs, and leave it needing nothing in the clone.
ARG BASE
FROM ${BASE}
COPY gradserve.git /tmp/gradserve.git
RUN apt-get update && apt-get install --yes --no-install-recommends git make curl \
    && git clone file:///tmp/gradserve.git /tmp/clone \
    && make -C /tmp/clone install \
    && rm -rf /tmp/clone /tmp/gradserve.git \
    && useradd --uid 4321 --user-group --create-home user
USER 4321:4321
ENV HOME=/home/user
VOLUME /home/user
WORKDIR /home/user
ENTRYPOINT ["gradserve"]
