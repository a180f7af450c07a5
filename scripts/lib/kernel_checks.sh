# Runs the tests of the CPU kernels between guard pages, here and under qemu.
# shellcheck shell=bash

# run_kernel_tests ISA COMMAND...: those of the products and attention, between guard pages.
run_kernel_tests() {
  local name filter='' output
  for name in {Linear,Linears,CpuLinears,Layers,Golden}'.*' {,Cpu}{'Attention*',Int8Cache}'.*' \
    Matmul.Int8{IsExact,NeverSaturates}; do
    filter+="$name/cpu_$1*:"
  done
  for name in q4_0 q4_k int8; do filter+="CpuLinear.*/cpu_$1*_$name:"; done
  output=$(NYBBLE_GUARD_PAGES=1 "${@:2}" --gtest_brief=1 --gtest_filter="$filter" 2>&1) ||
    die "${*:2}: $output"
  [[ $output != *"] 0 tests."* ]] || die "${*:2}: no test is for $1"
  echo "${*:2}: ${output##*$'\n'}"
}

check_emulated_kernels() {
  local arm=build/arm/bin/kernels_test
  {
    run_kernel_tests i8mm qemu-aarch64 -cpu max,pauth=off,sve=off $arm
    run_kernel_tests portable qemu-x86_64 -cpu Nehalem build/dev/bin/ops_test
  } &
  run_kernel_tests dotprod qemu-aarch64 -cpu neoverse-n1 $arm
  run_kernel_tests portable qemu-aarch64 -cpu cortex-a53 $arm
  wait $!
}
