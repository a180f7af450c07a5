#pragma once

#include <string>
#include <vector>

namespace nybble {

/// Labelled points, with a linear x axis and a logarithmic y axis.
struct Chart {
  struct Point {
    double x;
    double y;  ///< Positive.
    std::string label;
    /// Such points are filled, and joined in order of x.
    bool is_marked;
  };

  std::string title;
  std::string subtitle;
  std::string x_label;
  std::string y_label;
  std::vector<Point> points;
};

/// An SVG document. Text is escaped, so it may be anything.
std::string to_svg(const Chart& chart);

}  // namespace nybble
