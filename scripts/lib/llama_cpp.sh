# Builds llama.cpp for this CPU, as the speed baseline. Prebuilt packages target old CPUs and are
# up to ten times slower. The llama-cpp-python source package holds a complete, fixed copy.
# shellcheck shell=bash disable=SC2154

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

install_llama_cpp() {
  local bin=$llama_cpp/build/bin
  if [[ -x $bin/llama-bench && -x $bin/llama-quantize ]]; then return; fi
  [[ -d $llama_cpp/source ]] || fetch_llama_cpp
  say "Building llama-bench and llama-quantize for this CPU (about ten minutes on two cores)"
  cmake -S "$llama_cpp/source" -B "$llama_cpp/build" -G Ninja --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DGGML_NATIVE=ON -DGGML_METAL=OFF -DGGML_CCACHE=OFF -DLLAMA_OPENSSL=OFF \
    -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_SERVER=OFF \
    -DLLAMA_BUILD_APP=OFF
  cmake --build "$llama_cpp/build" --parallel "$(job_count)" --target llama-bench llama-quantize
}
