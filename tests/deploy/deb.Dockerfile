# Only the package's Depends may bring in what the server needs. curl is the test's client.
ARG BASE
FROM ${BASE}
COPY gradserve.deb /tmp/
RUN apt-get update && apt-get install --yes --no-install-recommends /tmp/gradserve.deb curl \
    && useradd --uid 4321 --user-group --create-home user
USER 4321:4321
ENV HOME=/home/user
VOLUME /home/user
WORKDIR /home/user
ENTRYPOINT ["gradserve"]
