#pragma once

#include <cstdint>

#include "nybble/tensor.h"

// The byte layouts in which other libraries take quantized tensors.
namespace nybble {

/// A matrix of scale bytes as NVIDIA's MX and NVFP4 products read it: padded with zeros to tiles
/// of 128 by 4, each 512 bytes. All axes but the last count as rows. The result is a vector.
Tensor swizzle_scales(const Tensor& scales);

/// The [rows, columns] matrix that `swizzle_scales` was given.
/// @throws FormatError if `swizzled` has another size than such a matrix gives.
Tensor unswizzle_scales(const Tensor& swizzled, std::int64_t rows, std::int64_t columns);

/// The scales of `q` as NVIDIA's products read them: swizzled for MX and NVFP4, and for blockwise
/// FP8 padded to a multiple of 4 columns, after a transposition if blocks are one row high.
/// @throws FormatError for any other format.
Tensor gemm_scales(const Tensor& q);

/// ccv's bytes for an int8 tensor: the codes, zeros up to a multiple of 128, then each row's scale
/// in the tensor's dtype. A palette's `codes` are ccv's bytes already.
///
/// @throws FormatError unless `q` is int8 by rows with scales that its dtype holds exactly, as
/// `refine` makes them.
Tensor to_ccv_blob(const Tensor& q);

/// @throws FormatError if `blob` has another size than `shape` and `dtype` give.
Tensor from_ccv_blob(const Tensor& blob, const Shape& shape, DType dtype = DType::kFloat32);

}  // namespace nybble
