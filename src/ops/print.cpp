#include <algorithm>
#include <cmath>
#include <iomanip>
#include <ostream>
#include <sstream>

#include "nybble/autodiff.h"
#include "ops/elementwise.h"
#include "tensor/launch.h"

namespace nybble {
namespace {

constexpr Index kShownWhole = 1000;
constexpr Index kEdgeItems = 3;
constexpr Index kMostItems = 5000;  // Many short axes would escape the shortening of each.
constexpr Index kLineWidth = 80;
constexpr std::string_view kOpening = "tensor(";

std::string real_text(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  const int digits = is_half(dtype) ? 4 : real_dtype(dtype) == DType::kFloat32 ? 6 : 9;
  const std::string text = message(std::setprecision(digits), value);
  return text.find_first_of(".en") == std::string::npos ? text + "." : text;
}

std::string item_text(const Tensor& item) {
  switch (kind_of(item.dtype())) {
    case Kind::kBool:
      return item.item<bool>() ? "True" : "False";
    case Kind::kInteger:
      return std::to_string(item.item<Index>());
    case Kind::kFloat:
      return real_text(item.item<double>(), item.dtype());
    case Kind::kComplex:
      break;
  }
  const auto value = item.item<std::complex<double>>();
  const std::string imaginary = real_text(value.imag(), item.dtype());
  return real_text(value.real(), item.dtype()) + (imaginary[0] == '-' ? "" : "+") + imaginary + "j";
}

// Walks the shown items twice: to find their width, and to lay them out.
class Printer {
 public:
  explicit Printer(const Tensor& x) : shortened_(x.size() > kShownWhole) {
    write(x, 0);
    text_ = kOpening;
    items_ = 0;
    write(x, 0);
  }

  const std::string& text() const { return text_; }

 private:
  void separate(Index axis, Index rank) {
    const auto column = static_cast<Index>(text_.size() - text_.rfind('\n'));
    const Index breaks = axis + 1 < rank                    ? std::min<Index>(rank - axis - 1, 2)
                         : column + width_ + 2 > kLineWidth ? 1
                                                            : 0;
    text_ += ',' + std::string(breaks, '\n') +
             std::string(breaks > 0 ? kOpening.size() + axis + 1 : 1, ' ');
  }

  void write(const Tensor& x, Index axis) {
    if (axis == x.ndim()) {
      const std::string item = item_text(x);
      width_ = std::max(width_, std::ssize(item));
      text_ += std::string(width_ - item.size(), ' ') + item;
      ++items_;
      return;
    }
    const Index size = x.shape(axis);
    text_ += '[';
    for (Index i = 0; i < size; ++i) {
      if (i > 0) separate(axis, x.ndim());
      if (items_ >= kMostItems || (shortened_ && i == kEdgeItems && size > 2 * kEdgeItems)) {
        text_ += "...";
        i = items_ >= kMostItems ? size : size - kEdgeItems - 1;
      } else {
        write(slice(x, axis, i, i + 1), axis + 1);
      }
    }
    text_ += ']';
  }

  bool shortened_;
  std::string text_;
  Index width_ = 0;
  Index items_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "tensor(undefined)";
  const NoGrad unrecorded;
  std::ostringstream text;
  const bool is_known = !is_symbolic(array_of(tensor));
  if (tensor.size() == 0 || !is_known) {
    text << kOpening << (is_known ? "[]" : "symbolic");
  } else {
    text << Printer(tensor.to(Device()).dequantize()).text();
  }
  if (tensor.size() == 0 || tensor.size() > kShownWhole || !is_known)
    text << ", shape=" << tensor.shape();
  text << ", dtype=" << tensor.dtype();
  if (tensor.format()) text << ", format=" << *tensor.format();
  if (tensor.is_packed()) text << ", packed=True";
  if (tensor.device() != Device()) text << ", device=" << tensor.device();
  if (tensor.requires_grad()) text << ", requires_grad=True";
  return out << text.str() << ')';
}

}  // namespace nybble
