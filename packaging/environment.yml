# The toolchain of a wheel, which needs no PyTorch. ./run installs it into a cache keyed by this file's contents.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22
  - compiler-rt=22
  - gxx_linux-64
  - sysroot_linux-64=2.28
  - cli11
  - fmt
  - nlohmann_json
  - inja
  - libcapstone
  - python=3.13
  - python-build
  - auditwheel
  - patchelf
