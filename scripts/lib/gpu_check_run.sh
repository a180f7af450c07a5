#!/usr/bin/env bash
# Usage: run [--filter PATTERNS] [--tests-only | --bench-only] [--logs FOLDER]
#
# Runs nybble's conformance suite on each GPU, then its kernel benchmarks on the best one of each
# kind, and prints a table of each. The benchmarks take turns with cuBLASLt and with the PyTorch of
# python3, where those are found. The programs are unpacked under $TMPDIR.
#
#   --filter   only the tests that match, as GoogleTest's patterns (default: all but the CPU's own)
#   --logs     where each suite's output goes (default: a temporary folder)
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

filter='-*/cpu_*' tests=yes bench=yes logs=
while [[ $# -gt 0 ]]; do
  case $1 in
    --filter) filter=${2?needs patterns} && shift ;;
    --logs) logs=${2?needs a folder} && shift ;;
    --tests-only) bench= ;;
    --bench-only) tests= ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
logs=${logs:-$(mktemp -d)}
mkdir -p "$logs"
LD_LIBRARY_PATH=$here/zstd "$here/zstd/zstd" -dc "$here/programs.tar.zst" | tar -xf - -C "$scratch"

# The GPU's driver may need this machine's own, newer libraries, so ours only fill the gaps.
installed=$(PATH=$PATH:/sbin ldconfig -p 2>/dev/null || true)
for library in "$scratch"/lib/*; do
  if [[ $installed == *"${library##*/} "* ]]; then rm "$library"; fi
done
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$scratch/lib
export NYBBLE_WGPU_LIBRARY=$scratch/libwgpu_native.so NYBBLE_TEST_DATA=$here/data NODEVICE_SELECT=1

# Containers get NVIDIA's driver in a place where the loaders do not look.
nvidia=/usr/local/nvidia/share
if [[ -e $nvidia/vulkan/icd.d/nvidia_icd.json ]]; then
  export VK_DRIVER_FILES=${VK_DRIVER_FILES:-$nvidia/vulkan/icd.d/nvidia_icd.json}
  export __EGL_VENDOR_LIBRARY_DIRS=${__EGL_VENDOR_LIBRARY_DIRS:-$nvidia/glvnd/egl_vendor.d}
fi

devices=$("$scratch/bin/nybble" devices)
echo "$devices"
kinds=$(grep -v 'not available' <<<"$devices" | grep -oE '^(cuda|webgpu) ' | xargs || true)
if [[ ! $kinds ]]; then
  echo "There is no GPU to check. CUDA's must be its first: see CUDA_VISIBLE_DEVICES." >&2
  exit 1
fi

status=0
if [[ $tests && $kinds == *cuda* ]]; then
  if ! "$scratch/bin/cuda_test" --gtest_filter='CudaInstructions.*' >"$logs/instructions.txt" 2>&1; then
    echo "The tensor cores do not do what their models do: see $logs/instructions.txt" >&2
    status=1
  else
    echo "Each tensor-core instruction does what its model does."
  fi
fi
if [[ $tests ]]; then
  [[ $kinds == *webgpu* ]] || filter=$filter$([[ $filter == *-* ]] && echo : || echo -)'WebGpu*'
  printf '\n%-12s %7s %7s %8s\n' Suite Passed Failed Seconds
  for program in "$scratch"/bin/*_test; do
    suite=$(basename "$program" _test) start=$SECONDS note=
    log=$logs/$suite.txt
    if [[ $suite =~ ^(cuda|webgpu)$ && $kinds != *$suite* ]]; then continue; fi
    own_filter=$filter
    # These rows would take a software driver a day.
    if [[ $suite == large ]] && grep -q '^webgpu .*software' <<<"$devices"; then
      [[ $kinds == *cuda* ]] || continue
      own_filter='*/cuda*'
    fi
    if ! "$program" --gtest_filter="$own_filter" >"$log" 2>&1; then
      status=1 note="  FAILED: see $log"
    fi
    printf '%-12s %7d %7d %8d%s\n' "$suite" "$(grep -c '^\[       OK \]' "$log")" \
      "$(grep -c '^\[  FAILED  \].* ms)$' "$log")" $((SECONDS - start)) "$note"
  done
fi

if [[ $bench ]]; then
  # PyTorch's packages bring cuBLASLt too.
  LD_LIBRARY_PATH+=$(python3 -c 'import glob, site
for folder in [*site.getsitepackages(), site.getusersitepackages()]:
    for found in glob.glob(folder + "/nvidia/*/lib"): print(end=":" + found)' 2>/dev/null || true)
  for kind in $kinds; do
    echo
    peer=()
    if python3 -c 'import torch' 2>/dev/null; then
      peer=("$scratch/$kind-requests" "$scratch/$kind-replies")
      mkfifo "${peer[@]}"
      python3 "$here/torch_kernels.py" <"${peer[0]}" >"${peer[1]}" &
    fi
    "$scratch/bin/device_kernels" "$kind" "${peer[@]}" || status=1
  done
fi
exit "$status"
