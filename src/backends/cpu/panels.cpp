#include "backends/cpu/panels.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/run.h"
#include "core/host_memory.h"
#include "core/parallel.h"

namespace nybble::cpu {
namespace {

constexpr Index kHalf = 2;

// Where the parts of a row's step lie, before and after packing.
struct Places {
  explicit Places(const Packing& packing)
      : halves(packing.has_halves_last ? packing.row_bytes - packing.half_bytes : 0),
        rest(packing.has_halves_last ? 0 : packing.half_bytes),
        rest_bytes(packing.row_bytes - packing.half_bytes),
        packed_rest(packing.half_bytes * kPanel) {}

  Index halves;
  Index rest;
  Index rest_bytes;
  Index packed_rest;
};

// Calls `copy(row_offset, panel_offset, bytes)` for each piece of a row's first `row_bytes`.
template <Index kUnit, class Copy>
void for_each_piece_of(const Packing& packing, Index lane, Index row_bytes, const Copy& copy) {
  const Places places(packing);
  const Index step_bytes = places.packed_rest + places.rest_bytes * kPanel;
  for (Index block = 0, step = 0; block < row_bytes;
       block += packing.row_bytes, step += step_bytes) {
    for (Index at = 0; at < packing.half_bytes; at += kHalf) {
      copy(block + places.halves + at, step + at * kPanel + lane * kHalf, kHalf);
    }
    const Index from = block + places.rest;
    const Index to = step + places.packed_rest + lane * kUnit;
    const Index count = std::min(places.rest_bytes, row_bytes - from);
    Index at = 0;
    for (; at + kUnit <= count; at += kUnit) copy(from + at, to + at * kPanel, kUnit);
    if (at < count) copy(from + at, to + at * kPanel, count - at);
  }
}

template <class Copy>
void for_each_piece(const Packing& packing, Index lane, Index row_bytes, const Copy& copy) {
  if (packing.unit == 1) return for_each_piece_of<1>(packing, lane, row_bytes, copy);
  for_each_piece_of<4>(packing, lane, row_bytes, copy);
}

// Whole steps of kPanel rows, whose unit is a word.
void pack_words(const Packing& packing, ByteRows rows, Index steps, std::byte* out) {
  constexpr Index kWord = 4;
  const Places places(packing);
  const auto interleave = kernels().interleave;
  if (places.packed_rest == 0) {
    interleave(rows, steps * places.rest_bytes / kWord, out, kPanel * kWord);
    return;
  }
  for (Index step = 0; step < steps; ++step, rows.data += packing.row_bytes) {
    for (Index i = 0; i < packing.half_bytes / kHalf * kPanel; ++i) {
      std::memcpy(out + i * kHalf,
                  rows.data + i % kPanel * rows.stride + places.halves + i / kPanel * kHalf, kHalf);
    }
    out += places.packed_rest;
    interleave({rows.data + places.rest, rows.stride}, places.rest_bytes / kWord, out,
               kPanel * kWord);
    out += places.rest_bytes * kPanel;
  }
}

Packing packing_or_none(const Array& matrix) {
  const Packing* packing = packing_of(matrix);
  return packing != nullptr ? *packing : Packing{nullptr, kBlock, 0};
}

}  // namespace

Panels::Panels(const Array& matrix, Index index)
    : matrix_(&matrix),
      rows_(matrix.shape[matrix.ndim() - 2]),
      first_row_(index * rows_),
      first_panel_(index * count()),
      packing_(packing_or_none(matrix)),
      steps_(ceil_div(matrix.shape.back(), packing_.values)) {}

Index Panels::unpacked_bytes(Index first_step, Index step_count) const {
  return std::min(step_count * packing_.row_bytes,
                  matrix_->row_bytes() - first_step * packing_.row_bytes);
}

Lookahead Panels::source(Index panel, Index first_step, Index round) const {
  if (matrix_->packed) {
    const Index advance = round * step_bytes() / packing_.values;
    return {matrix_->data() + offset(panel, first_step), advance / kPanel, advance};
  }
  const Index stride = matrix_->row_bytes();
  return {
      matrix_->data() + (first_row_ + panel * kPanel) * stride + first_step * packing_.row_bytes,
      stride, round * packing_.row_bytes / packing_.values};
}

void Panels::pack(Index panel, Index first_step, Index step_count, std::byte* out) const {
  const Index stride = matrix_->quantized || matrix_->ndim() == 3
                           ? matrix_->row_bytes()
                           : matrix_->strides[0] * itemsize(matrix_->dtype);
  const Index top = first_row_ + panel * kPanel;
  const Index rows = std::min(kPanel, rows_ - panel * kPanel);
  const Index row_bytes = unpacked_bytes(first_step, step_count);
  const std::byte* source = matrix_->data() + top * stride + first_step * packing_.row_bytes;

  const bool is_whole = rows == kPanel && row_bytes == step_count * packing_.row_bytes;
  if (is_whole && packing_.unit > 1 && packing_.row_bytes > kHalf) {
    pack_words(packing_, {source, stride}, step_count, out);
  } else {
    if (!is_whole) std::memset(out, 0, static_cast<std::size_t>(step_count * step_bytes()));
    for (Index lane = 0; lane < rows; ++lane) {
      const std::byte* row = source + lane * stride;
      for_each_piece(packing_, lane, row_bytes, [row, out](Index from, Index to, Index bytes) {
        std::memcpy(out + to, row + from, static_cast<std::size_t>(bytes));
      });
    }
  }
}

void Panels::unpack_row(Index row, Index first_step, Index step_count, std::byte* out) const {
  const Index own = row % rows_;
  const std::byte* panel =
      matrix_->data() + offset(row / rows_ * count() + own / kPanel, first_step);
  for_each_piece(packing_, own % kPanel, unpacked_bytes(first_step, step_count),
                 [panel, out](Index to, Index from, Index bytes) {
                   std::memcpy(out + to, panel + from, static_cast<std::size_t>(bytes));
                 });
}

void run(const primitive::Pack& /*params*/, Arrays in, Arrays out) {
  const Array& matrix = *in[0];
  if (weight_kernels(matrix) == nullptr) {
    std::copy_n(matrix.data(), matrix.bytes(), out[0]->data());
  } else {
    const Panels first(matrix);
    const Index count = first.count();
    parallel_ranges(first.matrices() * count, kPanel * matrix.shape.back(),
                    [&](Index begin, Index end) {
                      for (Index i = begin; i < end; ++i) {
                        Panels(matrix, i / count)
                            .pack(i % count, 0, first.steps(), out[0]->data() + first.offset(i, 0));
                      }
                    });
  }
  if (matrix.buffer->file_backed) release_file_pages(matrix.data(), matrix.bytes());
}

void run(const primitive::Unpack& /*params*/, Arrays in, Arrays out) {
  const Array& matrix = *in[0];
  if (weight_kernels(matrix) == nullptr) {
    std::copy_n(matrix.data(), matrix.bytes(), out[0]->data());
    return;
  }
  const Panels panels(matrix);
  parallel_ranges(row_count(matrix.shape), matrix.shape.back(), [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      panels.unpack_row(row, out[0]->data() + row * matrix.row_bytes());
    }
  });
}

}  // namespace nybble::cpu
