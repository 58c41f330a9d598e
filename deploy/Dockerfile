# From the top of the repository: docker build -f deploy/Dockerfile -t spanhouse .

FROM rust:1-trixie AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 431 --user-group --home-dir /var/lib/spanhouse spanhouse \
    && install -d -m 0700 -o spanhouse -g spanhouse /var/lib/spanhouse
COPY --from=build /installed/bin/spanhouse /usr/local/bin/

# These addresses are beyond loopback, so the server starts only once it is given a token.
ENV SPANHOUSE_OTLP_GRPC_ADDR=0.0.0.0:4317 \
    SPANHOUSE_OTLP_HTTP_ADDR=0.0.0.0:4318 \
    SPANHOUSE_API_ADDR=0.0.0.0:4319 \
    SPANHOUSE_DATA_DIR=/var/lib/spanhouse/data \
    SPANHOUSE_CACHE_DIR=/var/lib/spanhouse/cache
USER 431
VOLUME /var/lib/spanhouse
EXPOSE 4317 4318 4319
ENTRYPOINT ["spanhouse"]
CMD ["serve"]
