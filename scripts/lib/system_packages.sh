# Installs compilers, libraries and tools with apt, or lists those that are missing without it.
# shellcheck shell=bash disable=SC2154

# Debian's names for what a purpose needs.
packages_for() {
  case $1 in
    build)
      echo g++ cmake ninja-build pkg-config ccache libxsimd-dev nlohmann-json3-dev libcli11-dev \
        libpcre2-dev libutf8proc-dev libzip-dev libcurl4-openssl-dev libedit-dev ca-certificates \
        python3-venv python3-dev
      ;;
    webgpu) echo libvulkan1 mesa-vulkan-drivers ;;
    mpi) echo libopenmpi-dev openmpi-bin ;;
    test) echo libgtest-dev libgmock-dev git "$(packages_for webgpu)" "$(packages_for mpi)" ;;
    emulate) echo g++-aarch64-linux-gnu qemu-user googletest ;;
    cuda) echo libboost-context-dev zstd ;;
    clang) echo clang-19 libclang-rt-19-dev llvm-19 ;;
    # clang-tidy parses the tests and the Python module too.
    lint) echo clang-format-19 clang-tidy-19 shellcheck "$(packages_for test)" "$(packages_for cuda)" ;;
  esac
}

has_header() {
  local prefix
  for prefix in /usr /usr/local /opt/homebrew /opt/local "${CONDA_PREFIX:-/usr}"; do
    if [[ -e $prefix/include/$1 ]]; then return; fi
  done
  "${CXX:-c++}" -std=c++20 -E -x c++ - <<<"#include <$1>" >/dev/null 2>&1
}

# Whether what a Debian package provides is there, on a system that names its packages otherwise.
is_provided() {
  case $1 in
    g++) have "${CXX:-c++}" ;;
    ninja-build) have ninja ;;
    g++-aarch64-linux-gnu) have aarch64-linux-gnu-g++ ;;
    qemu-user) have qemu-aarch64 ;;
    googletest) [[ -d /usr/src/googletest ]] ;;
    libxsimd-dev) has_header xsimd/xsimd.hpp ;;
    nlohmann-json3-dev) has_header nlohmann/json.hpp ;;
    libcli11-dev) has_header CLI/CLI.hpp ;;
    libpcre2-dev) has_header pcre2.h ;;
    libutf8proc-dev) has_header utf8proc.h ;;
    libzip-dev) has_header zip.h ;;
    libcurl4-openssl-dev) has_header curl/curl.h ;;
    libopenmpi-dev | openmpi-bin) have mpirun ;;
    libboost-context-dev) has_header boost/context/fiber.hpp ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    python3-venv | python3-dev) have "${PYTHON:-python3}" ;;
    clang-19 | libclang-rt-19-dev | llvm-19) have clang++-19 ;;
    clang-format-19 | clang-tidy-19) llvm_tool "${1%-19}" >/dev/null ;;
    # The build works without ccache and libedit. Other systems come with the rest, or have Metal.
    ccache | libedit-dev | ca-certificates | libvulkan1 | mesa-vulkan-drivers) ;;
    *) have "$1" ;;
  esac
}

is_installed() {
  if ! have apt-get; then
    is_provided "$1"
  elif [[ $1 == libcurl4-openssl-dev ]] && has_header curl/curl.h; then
    # Any TLS flavour of libcurl will do, and installing this one would remove the user's.
    return
  else
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
  fi
}

apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if [[ $EUID -eq 0 ]]; then
    say "Installing with apt: $*"
  else
    have sudo || die "packages are missing; as root, run: apt-get install $*"
    say "Installing with sudo and apt: $*"
    apt=(sudo "${apt[@]}")
  fi
  # One broken third-party source fails the update but need not stop the installation.
  "${apt[@]}" update || say "Some package lists could not be updated; trying with those at hand"
  "${apt[@]}" install --yes --no-install-recommends "$@"
}

# install_system_packages PURPOSE...
install_system_packages() {
  local purpose package missing=()
  for package in $(for purpose in "$@"; do packages_for "$purpose"; done | tr ' ' '\n' | sort -u); do
    is_installed "$package" || missing+=("$package")
  done
  if [[ ${#missing[@]} -eq 0 ]]; then return; fi
  have apt-get ||
    die "this system has no apt; install its equivalents of these Debian packages: ${missing[*]}"
  apt_install "${missing[@]}"
}
