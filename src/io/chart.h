#pragma once

#include <string>
#include <utility>
#include <vector>

namespace nybble {

/// Labelled points and named lines.
struct Chart {
  struct Point {
    double x;
    double y;
    std::string label{};
    /// Such points are filled, and joined in order of x.
    bool is_marked = false;
  };
  struct Line {
    std::string name;
    std::vector<std::pair<double, double>> points;
  };

  std::string title;
  std::string subtitle;
  std::string x_label;
  std::string y_label;
  bool is_logarithmic = false;  ///< In y, whose values are then positive.
  std::vector<Point> points;
  std::vector<Line> lines;
};

/// An SVG document. Text is escaped, so it may be anything. Points that no axis can place, such as
/// infinite ones, are left out.
std::string to_svg(Chart chart);

}  // namespace nybble
