#include "cublas_product.h"

#if __has_include(<cublasLt.h>)

#include <cublasLt.h>
#include <dlfcn.h>

#include <string>

#include "nybble/nybble.h"

namespace {

using namespace nybble;

// The library takes half a gigabyte, so it is not carried along but looked for.
void* library() {
  static void* const kHandle =
      dlopen(("libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR)).c_str(), RTLD_NOW);
  return kHandle;
}

#define CUBLAS(name, ...) \
  (reinterpret_cast<decltype(&name)>(dlsym(library(), #name))(__VA_ARGS__) == CUBLAS_STATUS_SUCCESS)

cudaDataType type_of(DType dtype) {
  if (dtype == DType::kFloat16) return CUDA_R_16F;
  if (dtype == DType::kBFloat16) return CUDA_R_16BF;
  if (dtype == DType::kInt8) return CUDA_R_8I;
  return dtype == DType::kInt32 ? CUDA_R_32I : CUDA_R_32F;
}

}  // namespace

std::function<void()> cublas_product(const Tensor& x, const Tensor& w) {
  const bool is_fp8 = x.format() == Format("fp8_e4m3");
  if (library() == nullptr || x.format() != w.format() || (x.format() && !is_fp8)) return {};
  const bool is_exact = x.dtype() == DType::kInt8;
  const auto m = x.shape(0);
  const auto n = w.shape(0);
  const auto k = w.shape(1);
  const Tensor left = is_fp8 ? w.codes() : w;
  const Tensor right = is_fp8 ? x.codes() : x;
  const Tensor y = zeros({m, n}, is_exact ? DType::kInt32 : x.dtype(), x.device());
  const std::size_t space_bytes = 32 << 20;
  const Tensor space = zeros({space_bytes}, DType::kUInt8, x.device());

  // cuBLASLt counts by columns, so it is asked for y^T = w * x^T. Its handles live till the end.
  cublasLtHandle_t handle{};
  cublasLtMatmulDesc_t product{};
  cublasLtMatrixLayout_t of_w{};
  cublasLtMatrixLayout_t of_x{};
  cublasLtMatrixLayout_t of_y{};
  cublasLtMatmulPreference_t wishes{};
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasOperation_t turned = CUBLAS_OP_T;
  const cudaDataType type = is_fp8 ? CUDA_R_8F_E4M3 : type_of(x.dtype());
  const bool is_ready =
      CUBLAS(cublasLtCreate, &handle) &&
      CUBLAS(cublasLtMatmulDescCreate, &product, is_exact ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F,
             is_exact ? CUDA_R_32I : CUDA_R_32F) &&
      CUBLAS(cublasLtMatmulDescSetAttribute, product, CUBLASLT_MATMUL_DESC_TRANSA, &turned,
             sizeof turned) &&
      CUBLAS(cublasLtMatrixLayoutCreate, &of_w, type, k, n, k) &&
      CUBLAS(cublasLtMatrixLayoutCreate, &of_x, type, k, m, k) &&
      CUBLAS(cublasLtMatrixLayoutCreate, &of_y, type_of(y.dtype()), n, m, n) &&
      CUBLAS(cublasLtMatmulPreferenceCreate, &wishes) &&
      CUBLAS(cublasLtMatmulPreferenceSetAttribute, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
             &space_bytes, sizeof space_bytes) &&
      CUBLAS(cublasLtMatmulAlgoGetHeuristic, handle, product, of_w, of_x, of_y, of_y, wishes, 1,
             &best, &found);
  if (!is_ready || found == 0) return {};

  const auto address = [](const Tensor& z) { return const_cast<void*>(z.device_address()); };
  return [=, kept = std::vector{left, right, y, space}, a = address(left), b = address(right),
          c = address(y), scratch = address(space)] {
    static constexpr int kIntegers[] = {1, 0};
    static constexpr float kFloats[] = {1, 0};
    const auto factor = [&](int i) {
      return is_exact ? static_cast<const void*>(kIntegers + i) : kFloats + i;
    };
    if (!CUBLAS(cublasLtMatmul, handle, product, factor(0), a, of_w, b, of_x, factor(1), c, of_y, c,
                of_y, &best.algo, scratch, space_bytes, nullptr))
      throw DeviceError("cuBLASLt refused the product that it had chosen a kernel for");
  };
}

#else

std::function<void()> cublas_product(const nybble::Tensor& /*x*/, const nybble::Tensor& /*w*/) {
  return {};
}

#endif
