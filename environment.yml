# Builds truewatt without root. docs/install.md has the commands.
name: truewatt
channels: [conda-forge]
dependencies:
  - cxx-compiler
  - c-compiler
  - cmake>=3.22
  - ninja
  - cli11
  - fmt
  - nlohmann_json
  - libsqlite
  - eigen
  - fast_float
  - zstd
  - zlib
  - icu
  - libabseil
  - libboost-headers
  - libcurl
  - python>=3.10
  - pip
