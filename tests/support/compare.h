#pragma once

#include <vector>

#include <gtest/gtest.h>

#include "support/values.h"

// Comparisons for EXPECT_TRUE. A failure names the first bad element. Shapes must be equal where
// both sides have one. Except in `same_bits`, NaN always fails, and an infinity matches itself.
namespace nybble::testing {

using ::testing::AssertionResult;

/// The same dtype, shape and bit patterns: -0 is not +0, but any NaN matches any NaN.
AssertionResult same_bits(const Tensor& got, const Tensor& want);

/// Equal as float64. For int64 past 2^53, use `same_bits`.
AssertionResult exact(const Values& got, const Values& want);

/// |got - want| <= tolerance.
AssertionResult within_abs(const Values& got, const Values& want, double tolerance);

/// |got - want| <= tolerance * max(1, |got|, |want|).
AssertionResult within_rel(const Values& got, const Values& want, double tolerance);

/// Within `ulps` float32 steps at `want`, or within 1.2e-7.
AssertionResult within_ulp(const Values& got, const Values& want, double ulps = 128);

/// |got[i] - want[i]| <= bounds[i].
AssertionResult within(const Values& got, const Values& want, const std::vector<double>& bounds);

/// The error's 2-norm is at most `tolerance` times that of `want`; `within_abs` if that is zero.
AssertionResult within_l2(const Values& got, const Values& want, double tolerance);

/// `within_l2` at 1e-5 for float32, 2e-3 for float16, 1e-2 for bfloat16 and 1e-13 for float64.
/// Complex dtypes count as their parts.
AssertionResult tight(const Tensor& got, const Values& want);

/// The largest relative error of rounding to a float or complex dtype.
double unit_roundoff(DType dtype);

}  // namespace nybble::testing
