#include "backends/cpu/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/kernels.h"
#include "backends/scalars.h"
#include "core/message.h"
#include "core/visit_dtype.h"
#include "nybble/error.h"

namespace nybble::cpu {
namespace {

template <class To>
To truncate(double value) {
  const double whole = std::trunc(value);
  constexpr auto kLowest = static_cast<double>(std::numeric_limits<To>::min());
  constexpr double kEnd = 2.0 * static_cast<double>((std::numeric_limits<To>::max() >> 1) + 1);
  if (std::isnan(whole) || whole < kLowest || whole >= kEnd) {
    throw ValueError(message("cast: ", value, " does not fit ", dtype_of<To>()));
  }
  return static_cast<To>(whole);
}

template <class To, class From>
To convert_value(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (HalfFloat<From>) {
    return convert_value<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr ((Complex<From> && Complex<To>) ||
                       (HalfFloat<To> && std::is_same_v<From, float>)) {
    return To(value);
  } else if constexpr (Complex<From>) {
    return convert_value<To>(value.real());
  } else if constexpr (Complex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (HalfFloat<To>) {
    using Wide = std::conditional_t<std::is_integral_v<From>, Index, double>;
    return To(round_to_odd(static_cast<Wide>(value)));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return truncate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void convert_run(Run<const void> from, Run<void> to, Index count) {
  const auto* in = static_cast<const Stored<From>*>(from.data);
  auto* out = static_cast<To*>(to.data);
  if (from.stride == 0 && to.stride == 1) {
    std::fill_n(out, count, convert_value<To>(static_cast<From>(*in)));
    return;
  }
  for (Index i = 0; i < count; ++i) {
    out[i * to.stride] = convert_value<To>(static_cast<From>(in[i * from.stride]));
  }
}

}  // namespace

void convert(Run<const void> from, Run<void> to, Index count) {
  if (count == 0) return;
  if (from.stride == 1 && to.stride == 1) {
    if (from.dtype == to.dtype) {
      std::memmove(to.data, from.data, static_cast<std::size_t>(count * itemsize(to.dtype)));
      return;
    }
    if (const Loop loop = kernels().convert(from.dtype, to.dtype)) {
      loop(&from.data, to.data, count);
      return;
    }
  }
  visit_dtype(from.dtype, [&]<class From>() {
    visit_dtype(to.dtype, [&]<class To>() { convert_run<From, To>(from, to, count); });
  });
}

}  // namespace nybble::cpu
