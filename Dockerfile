FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/gridgene && /opt/gridgene/bin/pip install --no-cache-dir --constraint requirements.lock '.[collector]'

FROM python:3.11-slim
COPY --from=build /opt/gridgene /opt/gridgene
RUN useradd --system --uid 10001 --create-home --home-dir /var/lib/gridgene gridgene
ENV PATH=/opt/gridgene/bin:$PATH GRIDGENE_HOME=/var/lib/gridgene NUMBA_CACHE_DIR=/var/lib/gridgene/compiled
USER gridgene
VOLUME /var/lib/gridgene
EXPOSE 8000
CMD ["gridgene", "serve", "--host", "0.0.0.0"]
