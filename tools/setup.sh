#!/usr/bin/env bash
# Installs the system packages that `make run` (run), `make test` (test), `make bench` (bench) or
# the tests with other compilers and CPUs (ports) need. Where it cannot, it lists them.
set -euo pipefail

packages=(g++ cmake ninja-build libcli11-dev libfmt-dev nlohmann-json3-dev libcsv-dev libinih-dev)
if [ "$1" != run ]; then
  packages+=(ccache libgtest-dev pkg-config python3-dev python3-venv)
fi
if [ "$1" = test ]; then
  packages+=(clang-format clang-tidy libopenmpi-dev openmpi-bin)
  packages+=(verilator yosys opencl-clhpp-headers ocl-icd-opencl-dev dpkg-dev file git)
fi
if [ "$1" = ports ]; then
  packages+=(clang g++-aarch64-linux-gnu qemu-user)
fi

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. The build needs your system's form of: ${packages[*]}"
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
    missing+=("$package")
  fi
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
if [ "$(id -u)" != 0 ]; then
  if ! command -v sudo >/dev/null; then
    echo "Missing packages. As root, run: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo "${as_root[@]}")
fi
echo "Installing with apt-get: ${missing[*]}"
# One unreachable third-party source should not stop an install from the others.
"${as_root[@]}" apt-get update -qq || true
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
