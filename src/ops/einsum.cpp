#include <map>
#include <string>

#include "nybble/ops/contract.h"
#include "nybble/ops/diagonal.h"
#include "ops/axes.h"

namespace nybble {
namespace {

// A name for each axis: a letter's code or, for the axes of an ellipsis, -1 for the last, -2 for
// the one before, and so on. In ascending order they are NumPy's implicit output.
using Labels = Shape;

constexpr std::string_view kDots = "...";

struct Term {
  Tensor values;
  Labels labels;
};

std::string label_name(Index label) {
  return label < 0 ? message("axis ", label, " of the ellipsis")
                   : message("'", static_cast<char>(label), "'");
}

// The letters of one operand or of the output, and where its ellipsis stands among them.
struct Pattern {
  explicit Pattern(std::string_view text) {
    for (std::size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
        letters.push_back(c);
      } else if (text.substr(i).starts_with(kDots) && !ellipsis) {
        ellipsis = letters.size();
        i += kDots.size() - 1;
      } else if (c != ' ') {
        throw ValueError(
            message("einsum: got the term '", text, "'; expected letters and at most one '...'"));
      }
    }
  }

  Labels labels(Index ellipsis_rank) const {
    if (!ellipsis) return letters;
    return joined(sizes_between(letters, 0, *ellipsis), axis_range(-ellipsis_rank, 0),
                  sizes_between(letters, *ellipsis, letters.size()));
  }

  Labels letters;
  std::optional<Index> ellipsis;
};

std::vector<Term> parse_inputs(std::string_view text, const std::vector<Tensor>& operands) {
  const auto count = std::ranges::count(text, ',') + 1;
  if (count != std::ssize(operands)) {
    throw ValueError(
        message("einsum: got ", operands.size(), " operands; '", text, "' has ", count));
  }
  std::vector<Term> terms;
  for (const Tensor& x : operands) {
    const std::string_view own = text.substr(0, text.find(','));
    text.remove_prefix(std::min(own.size() + 1, text.size()));
    const Pattern pattern(own);
    const Labels labels = pattern.labels(x.ndim() - pattern.letters.size());
    if (labels.size() != x.ndim()) {
      throw ShapeError(message("einsum: got '", own, "' for shape ", x.shape(),
                               "; expected a letter for each axis, or an ellipsis for some"));
    }
    terms.push_back({x, labels});
  }
  return terms;
}

// `text` is what follows the arrow, if there is one.
Labels parse_output(std::optional<std::string_view> text, const std::vector<Term>& terms) {
  std::map<Index, Index> counts;
  for (const Term& term : terms) {
    for (const Index label : term.labels) ++counts[label];
  }
  Labels output;
  if (!text) {
    for (const auto& [label, count] : counts) {
      if (label < 0 || count == 1) output.push_back(label);
    }
    return output;
  }
  const Pattern pattern(*text);
  const Index ellipsis_rank = counts.empty() ? 0 : std::max<Index>(-counts.begin()->first, 0);
  if (ellipsis_rank > 0 && !pattern.ellipsis) {
    throw ValueError(message("einsum: the output '", *text, "' needs '...', as the operands have"));
  }
  output = pattern.labels(ellipsis_rank);
  for (const Index label : output) {
    if (counts.erase(label) == 0) {
      throw ValueError(message("einsum: the output '", *text, "' has ", label_name(label),
                               "; expected each letter once, and only those of the operands"));
    }
  }
  return output;
}

// Replaces each repeated label by the diagonal of its axes.
void take_diagonals(Term& term) {
  for (Index axis = 0; axis < term.labels.size(); ++axis) {
    const Index label = term.labels[axis];
    const Index first = place_of(term.labels, label);
    if (first == axis) continue;
    if (term.values.shape(first) != term.values.shape(axis)) {
      throw ShapeError(message("einsum: ", label_name(label), " has sizes ",
                               term.values.shape(first), " and ", term.values.shape(axis),
                               " in one operand; expected one"));
    }
    term.values = moveaxis(diagonal(term.values, 0, first, axis), -1, first);
    term.labels.erase(axis--);
  }
}

Axes places_of(const Labels& labels, Labels wanted) {
  for (Index& label : wanted) label = place_of(labels, label);
  return wanted;
}

// Multiplies terms together until one is left.
class Contraction {
 public:
  Contraction(std::vector<Term> terms, const Labels& output)
      : terms_(std::move(terms)),
        output_(output),
        first_storage_(array_of(terms_[0].values).buffer) {
    DType dtype = terms_[0].values.dtype();
    for (Term& term : terms_) {
      take_diagonals(term);
      note_sizes(term);
      dtype = promote_types(dtype, term.values.dtype());
    }
    for (const Index label : output) ++uses_[label];
    for (Term& term : terms_) {
      drop_broadcast_axes(term);
      term.values = term.values.cast(dtype);
      for (const Index label : term.labels) ++uses_[label];
    }
    for (Term& term : terms_) sum_unshared_axes(term);
  }

  Tensor run() {
    while (terms_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      terms_[first] = multiply(terms_[first], terms_[second]);
      terms_.erase(terms_.begin() + second);
    }
    const Tensor result = transpose(terms_[0].values, places_of(terms_[0].labels, output_));
    return array_of(result).buffer == first_storage_ ? result : as_result(result);
  }

 private:
  void note_sizes(const Term& term) {
    for (Index axis = 0; axis < term.labels.size(); ++axis) {
      const Index own = term.values.shape(axis);
      Index& size = sizes_.try_emplace(term.labels[axis], 1).first->second;
      if (size != 1 && own != 1 && size != own) {
        throw ShapeError(message("einsum: ", label_name(term.labels[axis]), " has sizes ", size,
                                 " and ", own, "; expected them to be equal, or 1"));
      }
      if (size == 1) size = own;
    }
  }

  // A term does not depend on a label that it broadcasts along.
  void drop_broadcast_axes(Term& term) const {
    for (Index axis = term.labels.size() - 1; axis >= 0; --axis) {
      if (term.values.shape(axis) == sizes_.at(term.labels[axis])) continue;
      term.values = squeeze(term.values, axis);
      term.labels.erase(axis);
    }
  }

  void sum_unshared_axes(Term& term) const {
    Axes axes;
    for (Index axis = 0; axis < term.labels.size(); ++axis) {
      if (uses_.at(term.labels[axis]) == 1) axes.push_back(axis);
    }
    if (axes.empty()) return;
    const DType dtype = term.values.dtype();
    term.values = sum(term.values, axes).cast(dtype == DType::kInt8 ? DType::kInt32 : dtype);
    term.labels = sizes_at(term.labels, other_axes(axes, term.labels.size()));
  }

  // The part that each label plays in the product of two terms.
  struct Roles {
    Labels batch;
    Labels summed;
    Labels free;
  };

  Roles roles(const Term& a, const Term& b) const {
    Roles result;
    for (const Index label : a.labels) {
      if (!contains(b.labels, label)) {
        result.free.push_back(label);
      } else {
        (uses_.at(label) > 2 ? result.batch : result.summed).push_back(label);
      }
    }
    for (const Index label : b.labels) {
      if (!contains(a.labels, label)) result.free.push_back(label);
    }
    return result;
  }

  std::pair<Index, Index> cheapest_pair() const {
    std::pair<Index, Index> best = {0, 1};
    std::optional<double> smallest;
    for (Index i = 0; i < std::ssize(terms_); ++i) {
      for (Index j = i + 1; j < std::ssize(terms_); ++j) {
        const Roles pair = roles(terms_[i], terms_[j]);
        double size = 1;
        for (const Index label : joined(pair.batch, pair.free)) size *= sizes_.at(label);
        if (smallest && size >= *smallest) continue;
        smallest = size;
        best = {i, j};
      }
    }
    return best;
  }

  Term multiply(const Term& a, const Term& b) {
    const Roles pair = roles(a, b);
    for (const Index label : pair.batch) --uses_[label];
    const auto axes_in = [&](const Term& term) {
      return DotAxes{places_of(term.labels, pair.summed), places_of(term.labels, pair.batch)};
    };
    return {dot_general(a.values, b.values, axes_in(a), axes_in(b)), joined(pair.batch, pair.free)};
  }

  std::vector<Term> terms_;
  Labels output_;
  std::shared_ptr<Buffer> first_storage_;  // A result that only rearranges it is a view.
  std::map<Index, Index> sizes_;
  std::map<Index, Index> uses_;  // By the terms that are left, and by the output.
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  const std::size_t arrow = equation.find("->");
  std::vector<Term> terms = parse_inputs(equation.substr(0, arrow), operands);
  const Labels output = parse_output(
      arrow == std::string_view::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)),
      terms);
  return Contraction(std::move(terms), output).run();
}

}  // namespace nybble
