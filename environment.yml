# The pinned toolchain and PyTorch. ./run installs it into a cache keyed by this file's contents.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch=2.14.1=cpu*
  - libtorch=2.14.1=cpu*
  - python=3.13
  - clangxx=22
  - compiler-rt=22
  - clang-tools=22
  - llvm-tools=22
  - gxx_linux-64
  - cmake
  - ninja
  - cli11
  - fmt
  - nlohmann_json
  - inja
  - libcapstone
  - gtest
  - ruff
  - mypy
  - shellcheck
  - actionlint
  - markdown-it-py
  - distributed
  - pytest
  - pytest-xdist
