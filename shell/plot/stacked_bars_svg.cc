#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "engine/core/words.h"
#include "shell/plot/markup.h"
#include "shell/plot/stacked_bars.h"
#include "shell/session/render.h"
#include "shell/session/text.h"

namespace kindb::shell {
namespace {

// Neighbours differ in lightness as well as in hue, for the colour-blind.
constexpr std::array<std::string_view, 14> kGroupColours{"#2462a8", "#f0a830", "#1b7a55", "#8fcdea", "#b8432c",
                                                         "#c5dc7a", "#6a3d9a", "#f4b6c2", "#7a5230", "#4fc1b0",
                                                         "#14285a", "#e8dc50", "#a8307a", "#b9a7dc"};
constexpr std::string_view kOthersColour = "#8c8c8c", kUnexplainedColour = "#e9e9e9";
constexpr double kBarsLeft = 64, kBarsTop = 60, kBarsHeight = 400;

struct BarPart {
  std::string name;
  std::string_view colour;
  double share;
};

// From the bottom up. Every bar has the same parts.
std::vector<BarPart> parts_of_bar(const StackedBars& bars, std::span<const double> shares) {
  const size_t named = std::min(bars.groups.size(), kGroupColours.size());
  std::vector<BarPart> parts;
  for (size_t group = 0; group < named; ++group)
    parts.push_back({bars.groups[group], kGroupColours.at(group), shares[group]});
  const auto sum = [](std::span<const double> some) { return std::accumulate(some.begin(), some.end(), 0.0); };
  parts.push_back({counted(shares.size() - named, "other"), kOthersColour, sum(shares.subspan(named))});
  // Printed shares are rounded.
  parts.push_back({"unexplained", kUnexplainedColour, sum(shares) < 0.9995 ? 1 - sum(shares) : 0});
  return parts;
}

double width_of_longest(std::span<const std::string> names) {
  size_t longest = 12;
  for (const std::string& name : names) longest = std::max(longest, display_width(printable(name)));
  return 8.5 * static_cast<double>(longest);
}

}  // namespace

std::string to_svg(const StackedBars& bars) {
  const auto samples = static_cast<double>(bars.samples.size());
  const double pitch = std::clamp(std::floor(900 / samples), 14.0, 70.0);
  const double right = kBarsLeft + pitch * samples;
  const double bottom = kBarsTop + kBarsHeight;
  std::string body;
  for (int percent = 0; percent <= 100; percent += 25) {
    body += fmt::format(R"(<path d="M{0} {1}H{2}" stroke="#ccc"/><text x="{3}" y="{4}" text-anchor="end">{5}%</text>)",
                        kBarsLeft - 4, bottom - kBarsHeight * percent / 100, right, kBarsLeft - 8,
                        bottom + 4 - kBarsHeight * percent / 100, percent);
  }
  std::vector<BarPart> legend = parts_of_bar(bars, bars.shares.front());
  for (size_t sample = 0; sample < bars.samples.size(); ++sample) {
    const double left = kBarsLeft + pitch * static_cast<double>(sample);
    const std::vector<BarPart> parts = parts_of_bar(bars, bars.shares[sample]);
    double top = bottom;
    for (size_t at = 0; at < parts.size(); ++at) {
      if (parts[at].share == 0) continue;
      legend[at].share = parts[at].share;
      top -= kBarsHeight * parts[at].share;
      body += fmt::format(
          "\n"
          R"(<rect x="{:.1f}" y="{:.2f}" width="{:.1f}" height="{:.2f}" fill="{}"><title>{}: {} {:.4g}%</title></rect>)",
          left + 0.1 * pitch, top, 0.8 * pitch, kBarsHeight * parts[at].share, parts[at].colour,
          escape_markup(bars.samples[sample]), escape_markup(parts[at].name), 100 * parts[at].share);
    }
    body += fmt::format(R"svg(<text transform="translate({:.1f} {}) rotate(90)">{}</text>)svg", left + pitch / 2 - 4,
                        bottom + 8, escape_markup(bars.samples[sample]));
  }
  std::erase_if(legend, [](const BarPart& part) { return part.share == 0; });
  std::ranges::reverse(legend);
  for (double y = kBarsTop; const BarPart& part : legend) {
    body += fmt::format(R"(<rect x="{}" y="{}" width="14" height="14" fill="{}"/><text x="{}" y="{}">{}</text>)",
                        right + 20, y, part.colour, right + 40, y + 11, escape_markup(part.name));
    y += 22;
  }
  const double names =
      width_of_longest(std::span(bars.groups).first(std::min(bars.groups.size(), kGroupColours.size())));
  const std::string heading = fmt::format(R"(<text x="20" y="34" font-size="18">{}</text>)", escape_markup(bars.title));
  return svg_element(std::max(right + 60 + names, 11.0 * static_cast<double>(bars.title.size()) + 40),
                     bottom + 24 + width_of_longest(bars.samples), heading + body);
}

std::string to_html(const StackedBars& bars) { return html_page(bars.title, to_svg(bars)); }

}  // namespace kindb::shell
