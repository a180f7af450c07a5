# Installs nybble in each of the ways that users do, into build/installed, for tests/install.
# Builds have the dev preset's compiler, flags and depth, so that ccache holds most of their objects.
# shellcheck shell=bash disable=SC2154

installed=$root/build/installed

# build_outside_project WAY OPTION...
build_outside_project() {
  local folder=$root/build/outside-$1
  say "An outside project, with $1"
  rm -rf "$folder"
  cmake -S tests/install -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release "${@:2}"
  cmake --build "$folder" --parallel "$(job_count)"
  mkdir "$installed/$1"
  mv "$folder/generate" "$installed/$1"
  rm -rf "$folder"
}

run_pip() {
  CXX=${CXX:-c++} CMAKE_BUILD_PARALLEL_LEVEL=$(job_count) \
    "$venv/bin/python" -m pip --quiet --disable-pip-version-check "$@"
}

# install_package WAY PIP_ARGUMENT...: into a new environment.
install_package() {
  say "The Python package, from $1"
  "$venv/bin/python" -m venv --without-pip "$installed/$1"
  run_pip --python "$installed/$1/bin/python" install --no-compile "${@:2}"
}

install_every_way() {
  local settings=(-C build-dir=build/wheel -C cmake.define.NYBBLE_WERROR=ON)
  rm -rf "$installed" build/wheel
  cmake --install build/dev --prefix "$installed/prefix" >/dev/null
  build_outside_project find_package -DCMAKE_PREFIX_PATH="$installed/prefix"
  cmake -S examples -B "$installed/examples" -G Ninja --log-level=WARNING \
    -DCMAKE_PREFIX_PATH="$installed/prefix"
  cmake --build "$installed/examples" --target example_quantized_linear
  build_outside_project add_subdirectory -DNYBBLE_SOURCES="$root" -DNYBBLE_WERROR=ON
  run_pip wheel . --no-build-isolation --no-deps --wheel-dir "$installed" "${settings[@]}"
  install_package wheel "$installed"/*.whl
  # This one has only what is committed, and builds with only what pyproject.toml asks for.
  install_package git "git+file://$root" "${settings[@]}"
}
