# Installs the wheel that scripts/package wrote:
#
#   docker build -t gridmark -f packaging/Dockerfile build/packages
#   docker run --gpus all -v "$PWD:/data" gridmark run quick
#
# BASE may be any image with APT, glibc 2.34 or later and Python 3.10 or later in its packages.
ARG BASE=ubuntu:24.04
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates git python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,target=/packages \
    python3 -m venv /opt/gridmark \
    && /opt/gridmark/bin/pip install --no-cache-dir /packages/gridmark-*.whl

# NVIDIA's container runtime then mounts the driver and NVML.
ENV PATH=/opt/gridmark/bin:${PATH} NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /data
ENTRYPOINT ["gridmark"]
CMD ["doctor"]
