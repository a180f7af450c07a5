#include "backends/cpu/fitting.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "backends/cpu/dense_product.h"
#include "backends/cpu/moments.h"
#include "backends/cpu/row_reader.h"
#include "core/parallel.h"
#include "core/shapes.h"
#include "formats/element_matrix.h"
#include "formats/gguf/codec.h"
#include "formats/part_rounder.h"
#include "formats/scale_search.h"

namespace nybble::cpu {
namespace {

ElementMatrix elements_of(const Array& y) {
  const Quantized& parts = *y.quantized;
  return {parts.encoding,
          row_count(y.shape),
          row_length(y.shape),
          {y.data(), parts.scales->data(),
           parts.tensor_scale ? parts.tensor_scale->data<float>() : nullptr}};
}

using ReadWeights = FunctionRef<void(const Stretch&, float*)>;

void search_blocks(const Array& x, ReadWeights read_weights, const ElementMatrix& y) {
  const RowReader reader(x);
  const LevelSpec& spec = y.spec();
  const Index height = std::min(y.block_rows(), y.rows());
  y.make_headroom();
  const auto search_bands = [&](Index begin, Index end) {
    std::vector<float> values;
    std::vector<float> weights;
    for (Index top = begin * height; top < std::min(end * height, y.rows()); top += height) {
      const Index rows = std::min(height, y.rows() - top);
      for (Index part = 0; part < y.parts(); ++part) {
        const Index left = part * spec.part_size;
        const Index width = std::min(spec.part_size, y.columns() - left);
        values.resize(rows * width);
        weights.resize(rows * width);
        for (Index i = 0; i < rows; ++i) {
          reader.read({top + i, left, width}, &values[i * width], DType::kFloat32);
          read_weights({top + i, left, width}, &weights[i * width]);
        }
        const Coefficient given = y.scale(top, part);
        const float stored = search_scale(spec, values, weights, given);
        if (stored == given.stored || std::isnan(stored)) continue;
        const float multiplier = gguf::inverse(stored * given.unit);
        for (float& value : values) value = spec.levels.nearest(value * multiplier);
        for (Index i = 0; i < rows; ++i) {
          y.set_scale(top + i, part, stored);
          y.set_levels(top + i, left, {&values[i * width], static_cast<std::size_t>(width)});
        }
      }
    }
  };
  constexpr Index kValueCost = 32;
  parallel_ranges(ceil_div(y.rows(), height), height * y.columns() * kValueCost, search_bands);
}

// A quantized matrix of either kind, as rows of scalings and levels.
class Destination {
 public:
  explicit Destination(const Array& y) : y_(y), codec_(y.encoding()->format->codec) {
    if (codec_ == nullptr) elements_ = elements_of(y);
  }

  const LevelSpec& spec() const { return elements_ ? elements_->spec() : codec_->spec; }

  // Whether a scale can wait until its part of a row is rounded.
  bool has_small_parts() const {
    return !spec().parts_span_rows && spec().part_size <= kLongestRun;
  }

  // Comes first. `weights` has one for each column.
  void prepare(const Array& x, std::vector<float> weights) {
    weights_ = std::move(weights);
    if (!elements_) return;
    const auto read_weights = [&](const Stretch& stretch, float* out) {
      std::copy_n(&weights_[stretch.first], stretch.count, out);
    };
    search_blocks(x, read_weights, *elements_);
  }

  // Those that would be best without compensation.
  void first_scalings(Index row, std::span<const float> values, std::span<Scaling> scalings) const {
    if (!elements_) {
      codec_->choose(values, weights_, scalings);
      return;
    }
    for (Index part = 0; part < std::ssize(scalings); ++part) {
      scalings[part] = {elements_->scale(row, part)};
    }
  }

  void write(Index row, std::span<const Scaling> scalings, std::span<const float> levels) const {
    if (!elements_) {
      codec_->write(scalings, levels, y_.data() + row * y_.row_bytes());
      return;
    }
    elements_->set_levels(row, 0, levels);
    for (Index part = 0; has_small_parts() && part < std::ssize(scalings); ++part) {
      elements_->set_scale(row, part, scalings[part].scale.stored);
    }
  }

 private:
  const Array& y_;
  const gguf::BlockCodec* codec_;
  std::optional<ElementMatrix> elements_;
  std::vector<float> weights_;
};

// Where each run of columns begins in the order of rounding, and where the last ends.
std::vector<Index> run_bounds(std::span<const Index> order, const Destination& y) {
  const auto run_of = [&](Index j) {
    return y.has_small_parts() ? order[j] / y.spec().part_size : j / kLongestRun;
  };
  std::vector<Index> bounds{0};
  for (Index j = 1; j < std::ssize(order); ++j) {
    if (run_of(j) != run_of(j - 1)) bounds.push_back(j);
  }
  bounds.push_back(std::ssize(order));
  return bounds;
}

// Some rows, which one thread rounds from start to finish.
class Band {
 public:
  Band(const FactoredMoments& moments, const Destination& y, Index top, Index rows)
      : moments_(moments),
        y_(y),
        rounder_(y.spec()),
        top_(top),
        rows_(rows),
        columns_(std::ssize(moments.order())),
        parts_(ceil_div(columns_, y.spec().part_size)),
        values_(rows * columns_),
        errors_(rows * columns_),
        scalings_(rows * parts_) {}

  void run(const RowReader& x, std::span<const Index> bounds) {
    for (Index row = 0; row < rows_; ++row) {
      x.read({top_ + row, 0, columns_}, values_of(row).data(), DType::kFloat32);
      y_.first_scalings(top_ + row, values_of(row), scalings_of(row));
    }
    round_runs(bounds);
    for (Index row = 0; row < rows_; ++row) y_.write(top_ + row, scalings_of(row), values_of(row));
  }

 private:
  std::span<float> values_of(Index row) {
    return std::span(values_).subspan(row * columns_, columns_);
  }
  std::span<Scaling> scalings_of(Index row) {
    return std::span(scalings_).subspan(row * parts_, parts_);
  }

  // The errors of the first half reach the second in one product.
  void round_runs(std::span<const Index> bounds) {
    if (bounds.size() == 2) {
      round_columns(bounds[0], bounds[1]);
      return;
    }
    const std::size_t half = bounds.size() / 2;
    const Index begin = bounds.front();
    const Index middle = bounds[half];
    const Index end = bounds.back();
    round_runs(bounds.first(half + 1));
    const Matrix errors = float_matrix(errors_.data(), rows_, columns_);
    const Matrix carried = submatrix(errors, 0, rows_, middle, end);
    multiply_dense(submatrix(errors, 0, rows_, begin, middle),
                   submatrix(moments_.feedback(), middle, end, begin, middle), carried, carried);
    round_runs(bounds.subspan(half));
  }

  void round_columns(Index begin, Index end) {
    const RunCost cost{end - begin, &moments_.pivots()[begin],
                       reinterpret_cast<const float*>(moments_.feedback().at(begin, begin)),
                       columns_};
    const Index* columns = &moments_.order()[begin];
    std::array<Index, kLongestRun> parts{};
    for (Index j = 0; j < cost.size; ++j) parts[j] = columns[j] / y_.spec().part_size;
    if (y_.has_small_parts()) rounder_.begin(cost);

    std::array<float, kLongestRun> values{};
    std::array<float, kLongestRun> levels{};
    std::array<Scaling, kLongestRun> scalings;
    for (Index row = 0; row < rows_; ++row) {
      float* errors = &errors_[row * columns_ + begin];
      for (Index j = 0; j < cost.size; ++j) values[j] = values_of(row)[columns[j]];
      const nybble::Run run{values.data(), errors, levels.data()};
      if (y_.has_small_parts()) rounder_.round(run, scalings_of(row)[parts[0]]);
      for (Index j = 0; j < cost.size; ++j) scalings[j] = scalings_of(row)[parts[j]];
      if (!y_.has_small_parts()) round_run(y_.spec().levels, cost, run, scalings.data());
      for (Index j = 0; j < cost.size; ++j) {
        errors[j] = values[j] - scalings[j].offset.value() - scalings[j].scale.value() * levels[j];
        values_of(row)[columns[j]] = levels[j];
      }
    }
  }

  const FactoredMoments& moments_;
  const Destination& y_;
  PartRounder rounder_;
  Index top_;
  Index rows_;
  Index columns_;
  Index parts_;
  std::vector<float> values_;  // Each becomes its level.
  // In the order of rounding. Until a column's turn, what the earlier ones carry into it.
  std::vector<float> errors_;
  std::vector<Scaling> scalings_;
};

}  // namespace

void search_scales(const Array& x, const Array& importance, const Array& y) {
  const RowReader weigher(importance);
  const auto read_weights = [&](const Stretch& stretch, float* out) {
    weigher.read(stretch, out, DType::kFloat32);
  };
  search_blocks(x, read_weights, elements_of(y));
}

void compensate(const Array& x, const float* moments, const Array& y) {
  const Index rows = row_count(x.shape);
  const Index columns = row_length(x.shape);
  Destination destination(y);
  const FactoredMoments factored(moments, columns,
                                 destination.has_small_parts() ? destination.spec().part_size : 1);
  std::vector<float> weights(columns);
  for (Index j = 0; j < columns; ++j) weights[factored.order()[j]] = factored.pivots()[j];
  destination.prepare(x, std::move(weights));

  const RowReader reader(x);
  const std::vector<Index> bounds = run_bounds(factored.order(), destination);
  // Each band reads all of the feedback, so a large one needs more rows to repay that.
  const Index height = columns <= 2048 ? 48 : 144;
  parallel_for(ceil_div(rows, height), [&](Index band) {
    const Index top = band * height;
    Band(factored, destination, top, std::min(height, rows - top)).run(reader, bounds);
  });
}

}  // namespace nybble::cpu
