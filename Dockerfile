FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/slipmap UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# The dependencies get a layer of their own, which a change to our code leaves in place.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY . .
RUN uv sync --locked --no-dev --no-editable

FROM python:3.13-slim
# rasterio's wheel links against the system's expat.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home slipmap \
    && install --directory --owner slipmap --mode 700 /data
COPY --from=build /opt/slipmap /opt/slipmap
USER 10001
WORKDIR /home/slipmap
ENV PATH=/opt/slipmap/bin:$PATH SLIPMAP_DATA_DIR=/data NUMBA_CACHE_DIR=/home/slipmap/kernels
# Compile the kernels now, by running a small job. On another kind of processor, a container
# compiles each of them once more, and keeps it.
RUN python -m slipmap_worker.compiling
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["slipmap", "serve", "--host", "0.0.0.0", "--port", "8000"]
