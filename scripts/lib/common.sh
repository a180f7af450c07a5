# Paths and helpers shared by the scripts. Everything here works in bash 3.2, which macOS ships.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/.venv
# The peers and clang-tidy's verdicts are slow to make, so every checkout shares them.
cache=${NYBBLE_PEER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/nybble}
peers_env=$cache/peers
llama_cpp_python_version=0.3.38
llama_cpp=$cache/llama-cpp-python-$llama_cpp_python_version

# Outside a desktop session, Mesa's layer for choosing a display's GPU prints an error.
[[ ${XDG_RUNTIME_DIR:-} ]] || export NODEVICE_SELECT=1

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# Prints the comment that opens the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

wrong_call() {
  printf '%s: %s\n\n' "$0" "$*" >&2
  usage >&2
  exit 2
}

job_count() { echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}"; }

# configure PRESET: does nothing once it has succeeded, since Ninja reruns CMake when needed.
configure() {
  local generated=$root/build/$1/build.ninja
  if [[ ! $generated -nt $root/CMakePresets.json ]]; then
    say "Configuring build/$1"
    (cd "$root" && cmake --preset "$1" --log-level=WARNING >&2)
  fi
}

# build PRESET [TARGET...]: reports on standard error, which leaves standard output to results.
build() {
  local preset=$1
  shift
  configure "$preset"
  cmake --build "$root/build/$preset" --parallel "$(job_count)" --target "${@:-all}" >&2
}

# llvm_tool NAME: prints the command for version 19 of an LLVM tool. Other versions disagree with it.
llvm_tool() {
  local command
  for command in "$1-19" {/opt/homebrew,/usr/local}/opt/llvm@19/bin/"$1" "$1"; do
    if have "$command" && [[ $("$command" --version) == *"version 19."* ]]; then
      echo "$command"
      return
    fi
  done
  return 1
}
