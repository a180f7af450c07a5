#include "lm/measure/chart.h"

#include <algorithm>
#include <cmath>
#include <locale>
#include <span>
#include <sstream>

#include "text/unicode.h"

namespace nybble {
namespace {

constexpr double kWidth = 760, kHeight = 480;
constexpr double kLeft = 76, kRight = 736, kTop = 68, kBottom = 424;
constexpr const char* kAccent = "#1f5fa8";
constexpr const char* kMuted = "#6b7280";

std::string escaped(std::string bytes) {
  std::string result;
  text::for_each_character(text::take_whole_characters(bytes), [&](std::string_view character) {
    const bool is_markup = character.find_first_of("<>&") == 0;
    if (is_markup) {
      result += "&#" + std::to_string(character[0]) + ";";
    } else {
      result += text::is_printable(character) ? character : text::kReplacementCharacter;
    }
  });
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

std::vector<double> even_ticks(double least, double most) {
  const double margin = std::max((most - least) / 12, most / 100);
  const double rough = (most - least + 2 * margin) / 8;
  double step = std::pow(10, std::floor(std::log10(rough)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= step < rough ? factor : 1;
  std::vector ticks{std::floor((least - margin) / step) * step};
  while (ticks.back() < most + margin) ticks.push_back(ticks.back() + step);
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
    out_.imbue(std::locale::classic());
    out_ << R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 )" << kWidth << ' ' << kHeight
         << R"(" width=")" << kWidth << R"(" font-family="sans-serif" font-size="12">)" << '\n'
         << R"(<rect width="100%" height="100%" fill="white"/>)" << '\n';
  }

  void line(double x1, double y1, double x2, double y2, const char* colour) {
    out_ << "<path d='M" << x1 << ' ' << y1 << 'L' << x2 << ' ' << y2 << "' stroke='" << colour
         << "'/>\n";
  }

  void dot(double x, double y, const char* outline, const char* fill) {
    out_ << "<circle cx='" << x << "' cy='" << y << "' r='4' stroke-width='1.5' stroke='" << outline
         << "' fill='" << fill << "'/>\n";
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

}  // namespace

std::string to_svg(const Chart& chart) {
  Drawing drawing;
  drawing.text(kLeft, 28, escaped(chart.title), "font-size='16' font-weight='bold'");
  drawing.text(kLeft, 48, escaped(chart.subtitle), std::string("fill='") + kMuted + "'");
  drawing.text((kLeft + kRight) / 2, kHeight - 14, escaped(chart.x_label), "text-anchor='middle'");
  drawing.text(-(kTop + kBottom) / 2, 20, escaped(chart.y_label),
               "text-anchor='middle' transform='rotate(-90)'");
  if (chart.points.empty()) return drawing.finish();

  const auto [leftmost, rightmost] = std::ranges::minmax(chart.points, {}, &Chart::Point::x);
  const auto [lowest, highest] = std::ranges::minmax(chart.points, {}, &Chart::Point::y);
  const Axis x{even_ticks(leftmost.x, rightmost.x), false, kLeft, kRight};
  const Axis y{decade_ticks(lowest.y, highest.y), true, kBottom, kTop};
  draw_axes(drawing, x, y);
  draw_points(drawing, chart.points, x, y);
  return drawing.finish();
}

}  // namespace nybble
