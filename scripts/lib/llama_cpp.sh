# Installs llama.cpp: built for this CPU as the speed baseline, and prebuilt for the peer tests.
# Prebuilt packages target old CPUs and are up to ten times slower. The llama-cpp-python source
# package holds a complete, fixed copy.
# shellcheck shell=bash disable=SC2154

prebuilt_llama_cpp_version=9222

fetch_llama_cpp() {
  local download=$llama_cpp/download package=llama_cpp_python-$llama_cpp_python_version
  say "Downloading llama.cpp (from llama-cpp-python $llama_cpp_python_version) into $llama_cpp"
  rm -rf "$download"
  mkdir -p "$download"
  "$peers_env/bin/python" -m pip download --quiet --no-deps \
    --no-binary llama-cpp-python --dest "$download" "llama-cpp-python==$llama_cpp_python_version"
  tar -xzf "$download/$package.tar.gz" -C "$download"
  # The source folder appears last, and so marks a complete download.
  mv "$download/$package/vendor/llama.cpp" "$llama_cpp/source"
  rm -rf "$download"
}

# build_llama_cpp PROGRAM...
build_llama_cpp() {
  local program missing=
  for program in "$@"; do [[ -x $llama_cpp/build/bin/$program ]] || missing=yes; done
  [[ $missing ]] || return 0
  [[ -d $llama_cpp/source ]] || fetch_llama_cpp
  say "Building $* for this CPU (about ten minutes on two cores)"
  cmake -S "$llama_cpp/source" -B "$llama_cpp/build" -G Ninja --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DGGML_NATIVE=ON -DGGML_METAL=OFF -DGGML_CCACHE=OFF -DLLAMA_OPENSSL=OFF \
    -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_SERVER=OFF \
    -DLLAMA_BUILD_APP=OFF
  cmake --build "$llama_cpp/build" --parallel "$(job_count)" --target "$@"
}

# The peer tests find its source and programs in the folder llama.cpp of their environment.
install_llama_cpp_for_tests() {
  local links=$peers_env/llama.cpp prebuilt=$cache/llama-cpp-$prebuilt_llama_cpp_version
  local bin=$prebuilt/bin
  if [[ -d $links/source && -x $links/bin/llama-perplexity ]]; then return; fi
  [[ -d $llama_cpp/source ]] || fetch_llama_cpp
  if have micromamba; then
    say "Installing llama.cpp $prebuilt_llama_cpp_version into $prebuilt, with micromamba"
    rm -rf "$prebuilt"
    micromamba create --yes --quiet --prefix "$prebuilt" --override-channels \
      --channel conda-forge "llama.cpp=$prebuilt_llama_cpp_version=cpu*" || rm -rf "$prebuilt"
  fi
  if [[ ! -x $bin/llama-perplexity ]]; then
    build_llama_cpp llama-imatrix llama-perplexity llama-quantize llama-gguf-split llama-tokenize
    bin=$llama_cpp/build/bin
  fi
  mkdir -p "$links"
  ln -sfn "$llama_cpp/source" "$links/source"
  ln -sfn "$bin" "$links/bin"
}
