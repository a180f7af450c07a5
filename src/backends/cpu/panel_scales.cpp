#include "backends/cpu/panel_scales.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "formats/scales.h"

namespace nybble::cpu {
namespace {

constexpr Index kWord = 4;

// A word is one float, four of MX's scales or four of NVFP4's.
int log_steps_of_word(const Encoding& encoding) {
  constexpr int kWholeRow = 62;
  if (encoding.block.columns == 0) return kWholeRow;
  const Index values = encoding.block.columns * kWord / itemsize(encoding.scale_dtype());
  return std::countr_zero(static_cast<std::uint64_t>(values / kBlock));
}

// Some words of `rows` rows from `top` on. What lies past an edge is zero.
void interleave_scales(const Array& matrix, Index top, Index rows, PanelScales::Range words,
                       std::byte* out) {
  const Encoding& encoding = *matrix.encoding();
  const Index stride =
      encoding.scale_columns(matrix.shape.back()) * itemsize(encoding.scale_dtype());
  const auto row = [&](Index lane) {
    return matrix.quantized->scales->data() + encoding.scale_row(top + lane) * stride +
           words.first * kWord;
  };
  const Index bytes = std::min(words.count * kWord, stride - words.first * kWord);
  Index done = 0;
  if (rows == kPanel) {
    const Index span = row(kPanel - 1) - row(0);
    if (span == 0 || span == (kPanel - 1) * stride) {
      done = bytes / kWord;
      kernels().interleave({row(0), span == 0 ? 0 : stride}, done, out, kPanel * kWord);
    }
  }
  std::memset(out + done * kPanel * kWord, 0,
              static_cast<std::size_t>((words.count - done) * kPanel * kWord));
  for (Index lane = 0; lane < rows && done < words.count; ++lane) {
    const std::byte* from = row(lane);
    for (Index at = done * kWord; at < bytes; ++at)
      out[(at / kWord * kPanel + lane) * kWord + at % kWord] = from[at];
  }
}

}  // namespace

PanelScales::PanelScales(const Array& matrix, const Panels& layout, Range panels, Range steps) {
  if (!matrix.quantized || !matrix.quantized->scales || steps.count == 0) return;
  const Quantized& parts = *matrix.quantized;
  if (parts.tensor_scale) {
    outer_.tensor = *parts.tensor_scale->data<float>();
    outer_.unit = parts.encoding.tensor_scale == TensorScale::kAmax ? kAmaxToScale : 1;
    outer_.divides = parts.encoding.tensor_scale == TensorScale::kDivides;
  }
  outer_.log_steps = log_steps_of_word(parts.encoding);
  outer_.first_step = steps.first;
  outer_.first_word = steps.first >> outer_.log_steps;
  outer_.panel_words =
      ((steps.first + steps.count - 1) >> outer_.log_steps) + 1 - outer_.first_word;

  const Index panel_bytes = outer_.panel_words * kPanel * kWord;
  memory_ = HostMemory(panels.count * panel_bytes);
  outer_.words = memory_.data<std::uint32_t>();
  for (Index i = 0; i < panels.count; ++i) {
    const Index top = (panels.first + i) * kPanel;
    interleave_scales(matrix, layout.first_row() + top, std::min(kPanel, layout.rows() - top),
                      {outer_.first_word, outer_.panel_words}, memory_.data() + i * panel_bytes);
  }
}

}  // namespace nybble::cpu
