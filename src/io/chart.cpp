#include "io/chart.h"

#include <algorithm>
#include <cmath>
#include <locale>
#include <span>
#include <sstream>

#include "io/json_file.h"

namespace nybble {
namespace {

constexpr double kWidth = 760, kHeight = 480;
constexpr double kLeft = 76, kRight = 736, kTop = 68, kBottom = 424;
constexpr const char* kAccent = "#1f5fa8";
constexpr const char* kMuted = "#6b7280";

// XML has no place for control characters, or for U+FFFE and U+FFFF.
std::string escaped(const std::string& bytes) {
  const auto valid = Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace))
                         .get<std::string>();
  std::string result;
  for (const char byte : valid) {
    if (byte == '<' || byte == '>' || byte == '&') {
      result += "&#" + std::to_string(byte) + ";";
    } else if (static_cast<unsigned char>(byte) < ' ') {
      result += "\uFFFD";
    } else {
      result += byte;
      if (result.ends_with("\uFFFE") || result.ends_with("\uFFFF")) result.back() = '\xBD';
    }
  }
  return result;
}

// A range of values, between round ones, laid along a stretch of the page.
struct Axis {
  double place(double value) const {
    const double share =
        is_logarithmic ? std::log(value / ticks.front()) / std::log(ticks.back() / ticks.front())
                       : (value - ticks.front()) / (ticks.back() - ticks.front());
    return std::round(std::lerp(from, to, share) * 10) / 10;
  }

  std::vector<double> ticks;
  bool is_logarithmic;
  double from;
  double to;
};

std::vector<double> even_ticks(double least, double most, double margin_share) {
  const double size = std::max(std::abs(least), std::abs(most));
  const double span = size > 0 ? std::max(most - least, size / 50) : 1;
  const double margin = margin_share * span;
  const double rough = (span + 2 * margin) / 8;
  double step = std::pow(10, std::floor(std::log10(rough)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= step < rough ? factor : 1;
  const double first = std::floor((least - margin) / step);
  std::vector<double> ticks;
  while (ticks.size() < 2 || ticks.back() < most + margin) {
    ticks.push_back((first + static_cast<double>(ticks.size())) * step);
  }
  return ticks;
}

std::vector<double> decade_ticks(double least, double most) {
  std::vector ticks{std::pow(10, std::floor(std::log10(least / 1.1)))};
  while (ticks.back() < most * 1.1) ticks.push_back(ticks.back() * 10);
  return ticks;
}

struct Box {
  double overlap(const Box& other) const {
    return std::max(0.0, std::min(right, other.right) - std::max(left, other.left)) *
           std::max(0.0, std::min(bottom, other.bottom) - std::max(top, other.top));
  }

  double left, top, right, bottom;
};

// The place beside (x, y) where a label covers the least of `taken`.
Box free_place(double x, double y, const std::string& label, std::span<const Box> taken) {
  const double width = 7.0 * static_cast<double>(label.size());
  std::vector<Box> places;
  for (const double rise : {0.0, 9.0, -9.0, 16.0, -16.0}) {
    for (const double left : {x + 8, x - 8 - width}) {
      if (left > kLeft && left + width < kWidth) {
        places.push_back({left, y - rise - 6, left + width, y - rise + 6});
      }
    }
  }
  places.push_back({x - width / 2, y - 19, x + width / 2, y - 7});
  return std::ranges::min(places, {}, [&](const Box& place) {
    double covered = 0;
    for (const Box& box : taken) covered += place.overlap(box);
    return covered;
  });
}

class Drawing {
 public:
  Drawing() {
    out_.exceptions(std::ios::badbit);  // Or a failed allocation would just cut the text short.
    out_.imbue(std::locale::classic());
    out_ << R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 )" << kWidth << ' ' << kHeight
         << R"(" width=")" << kWidth << R"(" font-family="sans-serif" font-size="12">)" << '\n'
         << R"(<rect width="100%" height="100%" fill="white"/>)" << '\n';
  }

  void line(double x1, double y1, double x2, double y2, const char* colour) {
    out_ << "<path d='M" << x1 << ' ' << y1 << 'L' << x2 << ' ' << y2 << "' stroke='" << colour
         << "'/>\n";
  }

  void path(std::span<const std::pair<double, double>> points, const char* colour) {
    out_ << "<polyline fill='none' stroke-width='1.5' stroke='" << colour << "' points='";
    for (const auto& [x, y] : points) out_ << x << ',' << y << ' ';
    out_ << "'/>\n";
  }

  void dot(double x, double y, const char* outline, const char* fill, int radius = 4) {
    out_ << "<circle cx='" << x << "' cy='" << y << "' r='" << radius
         << "' stroke-width='1.5' stroke='" << outline << "' fill='" << fill << "'/>\n";
  }

  template <class Text>
  void text(double x, double y, const Text& content, std::string_view attributes) {
    out_ << "<text x='" << x << "' y='" << y << "' " << attributes << '>' << content << "</text>\n";
  }

  std::string finish() const { return out_.str() + "</svg>\n"; }

 private:
  std::ostringstream out_;
};

void draw_axes(Drawing& drawing, const Axis& x, const Axis& y) {
  constexpr const char* kGrid = "#e5e7eb";
  for (const double tick : x.ticks) {
    drawing.line(x.place(tick), kTop, x.place(tick), kBottom, kGrid);
    drawing.text(x.place(tick), kBottom + 18, tick, "text-anchor='middle'");
  }
  for (const double tick : y.ticks) {
    drawing.line(kLeft, y.place(tick), kRight, y.place(tick), kGrid);
    drawing.text(kLeft - 8, y.place(tick) + 4, tick, "text-anchor='end'");
  }
}

void draw_points(Drawing& drawing, std::vector<Chart::Point> points, const Axis& x, const Axis& y) {
  std::ranges::stable_sort(points, {}, &Chart::Point::x);
  std::vector<Box> taken;
  const Chart::Point* last_marked = nullptr;
  for (Chart::Point& point : points) {
    point.x = x.place(point.x);
    point.y = y.place(point.y);
    taken.push_back({point.x - 5, point.y - 5, point.x + 5, point.y + 5});
    if (!point.is_marked) continue;
    if (last_marked != nullptr) {
      drawing.line(last_marked->x, last_marked->y, point.x, point.y, "#9dbbe0");
    }
    last_marked = &point;
  }
  for (const Chart::Point& point : points) {
    const char* colour = point.is_marked ? kAccent : kMuted;
    drawing.dot(point.x, point.y, colour, point.is_marked ? colour : "white");
    taken.push_back(free_place(point.x, point.y, point.label, taken));
    const bool is_left = taken.back().right < point.x;
    drawing.text(is_left ? taken.back().right : taken.back().left, taken.back().bottom - 2,
                 escaped(point.label),
                 std::string(is_left ? "text-anchor='end' " : "") + "fill='" + colour + "'");
  }
}

void draw_titles(Drawing& drawing, const Chart& chart) {
  drawing.text(kLeft, 28, escaped(chart.title), "font-size='16' font-weight='bold'");
  drawing.text(kLeft, 48, escaped(chart.subtitle), std::string("fill='") + kMuted + "'");
  drawing.text((kLeft + kRight) / 2, kHeight - 14, escaped(chart.x_label), "text-anchor='middle'");
  drawing.text(-(kTop + kBottom) / 2, 20, escaped(chart.y_label),
               "text-anchor='middle' transform='rotate(-90)'");
}

// The names stand in the top right corner, which falling lines leave free.
void draw_lines(Drawing& drawing, std::span<const Chart::Line> lines, const Axis& x,
                const Axis& y) {
  constexpr const char* kColours[] = {kAccent,   "#d55e00", "#009e73",
                                      "#cc79a7", "#b8860b", "#111827"};
  constexpr std::size_t kMostDots = 20;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const char* colour = kColours[i % std::size(kColours)];
    std::vector<std::pair<double, double>> points = lines[i].points;
    for (auto& [across, down] : points) {
      across = x.place(across);
      down = y.place(down);
      if (points.size() <= kMostDots) drawing.dot(across, down, colour, colour, 2);
    }
    drawing.path(points, colour);
    drawing.text(kRight - 10, kTop + 18 * static_cast<double>(i + 1), escaped(lines[i].name),
                 std::string("text-anchor='end' font-weight='bold' fill='") + colour + "'");
  }
}

// Past these bounds the arithmetic of the ticks could overflow, or never end.
void drop_wild_points(Chart& chart) {
  const auto is_wild = [&](double x, double y) {
    constexpr double kMost = 1e100;
    const bool fits =
        std::abs(x) <= kMost && y <= kMost && y >= (chart.is_logarithmic ? 1 / kMost : -kMost);
    return !fits;
  };
  std::erase_if(chart.points, [&](const Chart::Point& point) { return is_wild(point.x, point.y); });
  for (Chart::Line& line : chart.lines) {
    std::erase_if(line.points,
                  [&](const auto& point) { return is_wild(point.first, point.second); });
  }
}

}  // namespace

std::string to_svg(Chart chart) {
  drop_wild_points(chart);
  Drawing drawing;
  draw_titles(drawing, chart);
  std::vector<Chart::Point> all = chart.points;
  for (const Chart::Line& line : chart.lines) {
    for (const auto& [x, y] : line.points) all.push_back({x, y});
  }
  if (all.empty()) return drawing.finish();

  const auto [leftmost, rightmost] = std::ranges::minmax(all, {}, &Chart::Point::x);
  const auto [lowest, highest] = std::ranges::minmax(all, {}, &Chart::Point::y);
  // Labels need room beside their points.
  const double margin = chart.points.empty() ? 0 : 1.0 / 12;
  const Axis x{even_ticks(leftmost.x, rightmost.x, margin), false, kLeft, kRight};
  const Axis y{chart.is_logarithmic ? decade_ticks(lowest.y, highest.y)
                                    : even_ticks(lowest.y, highest.y, margin),
               chart.is_logarithmic, kBottom, kTop};
  draw_axes(drawing, x, y);
  draw_lines(drawing, chart.lines, x, y);
  draw_points(drawing, chart.points, x, y);
  return drawing.finish();
}

}  // namespace nybble
