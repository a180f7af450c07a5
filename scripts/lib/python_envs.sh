# Makes the Python environments: .venv for wgpu-native, tests and linters, and one with PyTorch for the peers.
# shellcheck shell=bash disable=SC2154

torch_version=2.13.0

make_venv() {
  local python=${PYTHON:-python3}
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "Python 3.11 or later is needed, but $python is $("$python" -V 2>&1); set PYTHON to one"
  say "Creating a Python environment in $1"
  "$python" -m venv --clear "$1"
}

# install_requirements ENV NAME: a copy of the list inside ENV records what is installed there.
install_requirements() {
  local list=$root/scripts/requirements/$2.txt installed=$1/installed-$2.txt
  if cmp -s "$list" "$installed"; then return; fi
  say "Installing into $1: $(grep -v '^#' "$list" | xargs)"
  "$1/bin/python" -m pip install --quiet --requirement "$list"
  cp "$list" "$installed"
}

# install_venv NAME
install_venv() {
  [[ -x $venv/bin/python && -x $venv/bin/pip ]] || make_venv "$venv"
  install_requirements "$venv" "$1"
}

# All else works without it. A process of its own keeps `set -e`, which a condition would turn off.
install_wgpu_if_possible() {
  if cmp -s "$root/scripts/requirements/webgpu.txt" "$venv/installed-webgpu.txt"; then return; fi
  bash -ec 'source "$1/common.sh"; source "$1/python_envs.sh"; install_venv webgpu' \
    "$0" "$root/scripts/lib" || say "wgpu-native could not be installed, so there will be no WebGPU"
}

install_cuda_tools() {
  install_venv cuda-tools
  if have "${CUDACXX:-nvcc}" || have /usr/local/cuda/bin/nvcc; then return; fi
  install_venv cuda-compiler
  # nvcc and CMake look for names that the packages do not have.
  local toolkit
  toolkit=$(echo "$venv"/lib/python*/site-packages/nvidia/cu13)
  ln -sfn lib "$toolkit/lib64"
  ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
}

install_torch_from_conda() {
  have micromamba || return 1
  say "Installing PyTorch $torch_version for the CPU into $peers_env, with micromamba"
  micromamba create --yes --quiet --prefix "$peers_env" --override-channels --channel conda-forge \
    python=3.11 pip "pytorch-cpu=$torch_version" && return
  say "micromamba could not install it"
  return 1
}

install_torch_from_pip() {
  make_venv "$peers_env"
  say "Installing PyTorch $torch_version with pip (several GB on Linux; micromamba's is smaller)"
  "$peers_env/bin/python" -m pip install "torch==$torch_version"
}

install_peers_env() {
  local installed=$peers_env/installed-torch-$torch_version
  if [[ ! -e $installed ]]; then
    rm -rf "$peers_env"
    install_torch_from_conda || install_torch_from_pip
    touch "$installed"
  fi
  install_requirements "$peers_env" test
  install_requirements "$peers_env" peers
}

# They go beside PyTorch, since a process can hold only one OpenMP runtime. Debian's are too old to
# be a baseline.
install_gemm_libraries() {
  local installed=$peers_env/installed-gemm-libraries
  if [[ -e $installed ]]; then return; fi
  if have micromamba && [[ -d $peers_env/conda-meta ]]; then
    say "Installing oneDNN and OpenBLAS into $peers_env, with micromamba"
    micromamba install --yes --quiet --prefix "$peers_env" --override-channels --freeze-installed \
      --channel conda-forge "onednn=3.*=omp*" "libopenblas=0.3.*=openmp*"
    touch "$installed"
  else
    say "oneDNN and OpenBLAS need micromamba; products will be timed beside PyTorch alone"
  fi
}
