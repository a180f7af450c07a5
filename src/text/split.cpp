#include "text/split.h"

#include "core/message.h"

namespace nybble::text {
namespace {

// Whether two neighbouring spans, each a delimiter or not, belong to one piece.
bool joins(SplitBehavior behavior, bool left_is_delimiter, bool right_is_delimiter) {
  switch (behavior) {
    case SplitBehavior::kMergedWithPrevious:
      return !left_is_delimiter && right_is_delimiter;
    case SplitBehavior::kMergedWithNext:
      return left_is_delimiter && !right_is_delimiter;
    case SplitBehavior::kContiguous:
      return left_is_delimiter == right_is_delimiter;
    default:
      return false;
  }
}

// Gathers the consecutive spans of a text into pieces.
class PieceBuilder {
 public:
  PieceBuilder(std::string_view text, SplitBehavior behavior, const OnPiece& on_piece)
      : text_(text), behavior_(behavior), on_piece_(&on_piece) {}

  // Adds the span that ends at `end`, which may be empty only if it is a match.
  void add_span(std::size_t end, bool is_delimiter) {
    if (!joins(behavior_, ends_in_delimiter_, is_delimiter)) finish_piece();
    end_ = end;
    ends_in_delimiter_ = is_delimiter;
  }

  void add_gap(std::size_t end, bool is_delimiter) {
    if (end > end_) add_span(end, is_delimiter);
  }

  void finish_piece() {
    const bool removed = behavior_ == SplitBehavior::kRemoved && ends_in_delimiter_;
    if (begin_ < end_ && !removed) (*on_piece_)(text_.substr(begin_, end_ - begin_));
    begin_ = end_;
  }

 private:
  std::string_view text_;
  SplitBehavior behavior_;
  const OnPiece* on_piece_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool ends_in_delimiter_ = false;
};

}  // namespace

PreTokenizer split(const Regex& delimiter, SplitBehavior behavior, bool invert) {
  const auto cut = [=](std::string_view text, bool /*is_first*/, const OnPiece& on_piece) {
    PieceBuilder pieces(text, behavior, on_piece);
    delimiter.for_each_match(text, [&pieces, invert](std::size_t begin, std::size_t end) {
      pieces.add_gap(begin, invert);
      pieces.add_span(end, !invert);
    });
    pieces.add_gap(text.size(), invert);
    pieces.finish_piece();
  };
  constexpr const char* kNames[] = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                    "Contiguous"};
  return {message("Split(", delimiter.source(), ", ", kNames[static_cast<std::size_t>(behavior)],
                  invert ? ", inverted)" : ")"),
          cut};
}

PreTokenizer split_digits(bool individually) {
  return split(Regex(individually ? R"(\p{N})" : R"(\p{N}+)"));
}

}  // namespace nybble::text
