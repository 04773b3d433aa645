#include "shell/plot/histogram.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/core/words.h"
#include "shell/plot/markup.h"

namespace kindb::shell {

NearestHistogram::NearestHistogram(Session& session, const Given& given, const std::string& table) {
  size_t all = 0;
  // The distances do not depend on the threshold, but this is where it is checked.
  session.query(fmt::format("SELECT nearest, threshold + 0.0 FROM receptor_clones({}, {}) WHERE nearest NOT NULL{}",
                            sql::quote_text(table), sql::quote_text(given.text("threshold", "0")),
                            given.conditions({"among", "one-donor"})),
                [&](const sql::Statement& row) {
                  ++receptors.at(static_cast<size_t>(row[0].real() * kBins - 1e-9));
                  ++all;
                  if (given.has("threshold")) threshold = row[1].real();
                });
  if (all == 0)
    throw InputError(table + " has no two nucleotide junctions of one donor, V gene, J gene and length that differ");
  title = fmt::format("Distance to the nearest junction, for {} in table {}", counted(all, "receptor"), table);
}

std::string to_svg(const NearestHistogram& histogram) {
  constexpr double kLeft = 80, kTop = 50, kWidth = 640, kHeight = 320, kBottom = kTop + kHeight;
  constexpr size_t kBins = NearestHistogram::kBins, kBinsATick = kBins / 10;
  size_t bins = kBins;
  while (bins > kBins / 2 && histogram.receptors[bins - 1] == 0 &&
         histogram.threshold.value_or(0) * kBins < static_cast<double>(bins - 1))
    --bins;
  const double bar = kWidth / static_cast<double>(bins);
  const auto tallest = static_cast<double>(std::ranges::max(histogram.receptors));
  const double unit = std::pow(10, std::floor(std::log10(tallest)));
  const auto step = static_cast<size_t>(std::max(1.0, tallest < 2 * unit   ? unit / 5
                                                      : tallest < 5 * unit ? unit / 2
                                                                           : unit));
  const auto y_of = [&](size_t count) { return kBottom - kHeight * static_cast<double>(count) / (1.05 * tallest); };
  const auto x_of = [&](size_t bin) { return kLeft + bar * static_cast<double>(bin); };

  std::string svg =
      fmt::format(R"(<text x="{}" y="28" font-size="16">{}</text>)", kLeft, escape_markup(histogram.title));
  for (size_t count = 0; y_of(count) >= kTop; count += step) {
    svg += fmt::format(
        R"(<path d="M{0} {1:.1f}h{2}" stroke="#ddd"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)", kLeft,
        y_of(count), kWidth, kLeft - 6, y_of(count) + 4, count);
  }
  for (size_t bin = 0; bin < bins; ++bin) {
    const size_t count = histogram.receptors[bin];
    if (count == 0) continue;
    svg += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="#3b6ea5"><title>Up to {:.2f}: {}</title></rect>)",
        x_of(bin), y_of(count), bar - 1, kBottom - y_of(count), static_cast<double>(bin + 1) / kBins, count);
  }
  for (size_t bin = 0; bin <= bins; bin += kBinsATick) {
    svg += fmt::format(
        R"(<path d="M{0:.1f} {1}v5" stroke="#222"/><text x="{0:.1f}" y="{2}" text-anchor="middle">{3:.1f}</text>)",
        x_of(bin), kBottom, kBottom + 20, static_cast<double>(bin) / kBins);
  }
  if (histogram.threshold) {
    svg += fmt::format(R"(<path d="M{0:.1f} {1}v{2}" stroke="#c0392b" stroke-width="2" stroke-dasharray="6 4"/>)",
                       kLeft + *histogram.threshold * kBins * bar, kTop, kHeight);
  }
  svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">Fraction of bases that differ</text>)"
                     R"svg(<text transform="translate(18 {}) rotate(-90)" text-anchor="middle">Receptors</text>)svg",
                     kLeft + kWidth / 2, kBottom + 44, kTop + kHeight / 2);
  return svg_element(kLeft + kWidth + 40, kBottom + 60, svg);
}

std::string to_html(const NearestHistogram& histogram) { return html_page(histogram.title, to_svg(histogram)); }

}  // namespace kindb::shell
