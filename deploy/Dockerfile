# From the repository's root:
#   docker build -f deploy/Dockerfile --target service -t stream-detector:0.1.0 .
#   docker build -f deploy/Dockerfile --target trainer -t stream-detector-trainer:0.1.0 .

FROM python:3.11.15-slim-trixie AS interpreter


# uv can install a project's dependencies alone, and knows where torch's CPU build is. No image keeps it.
FROM interpreter AS installer
RUN pip install --target /installer uv==0.14.0


FROM interpreter AS base
# Numba keys its cache by processor, and the image may run on another than it was built on.
ENV NUMBA_CPU_NAME=generic \
    PATH=/app/bin:$PATH \
    PYTHONPATH=/app \
    STREAM_DETECTOR_METRICS_HOST=0.0.0.0
# A new named volume takes its owner from /models.
RUN groupadd --gid 10001 detector \
    && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-create-home detector \
    && install -d -o detector -g detector /models
# Dependencies come before the sources, so that an edit reinstalls none of them.
RUN --mount=from=installer,source=/installer/bin/uv,target=/usr/bin/uv \
    --mount=source=pyproject.toml,target=/project/pyproject.toml \
    uv pip install --system --no-cache --compile-bytecode --requirements /project/pyproject.toml
ENTRYPOINT ["stream-detector"]


FROM base AS trainer
RUN --mount=from=installer,source=/installer/bin/uv,target=/usr/bin/uv \
    --mount=source=pyproject.toml,target=/project/pyproject.toml \
    uv pip install --system --no-cache --compile-bytecode --requirements /project/pyproject.toml \
    --extra train --torch-backend cpu
RUN --mount=target=/source \
    pip install --no-cache-dir --no-deps --target /app /source \
    && python /source/deploy/warm_up.py
USER 10001:10001
CMD ["train", "--help"]


FROM base AS service
# With the compiled code, which it takes a trained model, and so torch, to produce.
COPY --from=trainer /app /app
USER 10001:10001
EXPOSE 9464
CMD ["run"]
