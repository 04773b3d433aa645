#include "shell/plot/read_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "engine/core/words.h"
#include "shell/plot/markup.h"
#include "shell/session/render.h"
#include "shell/session/text.h"
#include "shell/verbs/verb.h"
#include "sql/filters/classify.h"

namespace kindb::shell {
namespace {

constexpr std::string_view kUniqueColour = "#2462a8", kSharedColour = "#a0d8aa", kRestColour = "#b8b8b8";
constexpr double kBarRoom = 480, kBarPitch = 22;

bool names_a_reference(const ReadReport::Row& row) {
  return row.reference != sql::kAmbiguous && row.reference != sql::kNoReference;
}

// The references with the most reads, and then the reads that have no one reference. Of many, those with none are left
// out.
std::vector<ReadReport::Row> rows_to_draw(std::vector<ReadReport::Row> rows) {
  constexpr ptrdiff_t kMostBars = 30;
  std::ranges::stable_sort(rows, std::greater(), [](const ReadReport::Row& row) {
    return names_a_reference(row) ? row.unique_reads + row.shared_reads : row.reference == sql::kAmbiguous ? -1 : -2;
  });
  const auto rest = std::ranges::find_if_not(rows, names_a_reference);
  if (rest - rows.begin() <= kMostBars) return rows;
  const auto is_empty = [](const ReadReport::Row& row) { return row.unique_reads + row.shared_reads == 0; };
  rows.erase(std::find_if(rows.begin(), rows.begin() + kMostBars, is_empty), rest);
  return rows;
}

// Moves `top` to below the chart.
std::string draw_sample(const ReadReport::Sample& sample, double left, double& top) {
  int64_t reads = 0;
  for (const ReadReport::Row& row : sample.rows) reads += row.unique_reads;
  const auto share = [&](int64_t some) {
    return reads > 0 ? static_cast<double>(some) / static_cast<double>(reads) : 0;
  };
  const std::vector<ReadReport::Row> rows = rows_to_draw(sample.rows);
  const size_t left_out = sample.rows.size() - rows.size();
  const double height = kBarPitch * static_cast<double>(rows.size());
  std::string svg = fmt::format(
      R"svg(<text x="20" y="{}" font-size="14" font-weight="bold">{}: {}{}</text><g transform="translate({} {})">)svg",
      top, escape_markup(sample.name), counted(reads, "read"),
      left_out != 0 ? fmt::format(" ({} with the fewest not shown)", counted(left_out, "reference")) : "", left,
      top + 12);
  for (int percent = 0; percent <= 100; percent += 25) {
    svg += fmt::format(
        R"(<path d="M{0} 0v{1}" stroke="#ddd"/><text x="{0}" y="{2}" text-anchor="middle" fill="#666">{3}%</text>)",
        kBarRoom * percent / 100, height, height + 14, percent);
  }
  for (double y = 3; const ReadReport::Row& row : rows) {
    const double unique = share(row.unique_reads), shared = share(row.shared_reads);
    svg += fmt::format(
        "\n"
        R"(<text x="-8" y="{0}" text-anchor="end">{1}</text><rect y="{2}" width="{3:.2f}" height="16" fill="{4}"/>)"
        R"(<rect x="{3:.2f}" y="{2}" width="{5:.2f}" height="16" fill="{6}"/><text x="{7}" y="{0}">{8:.4g}%{9}</text>)",
        y + 12, escape_markup(row.reference), y, kBarRoom * unique,
        names_a_reference(row) ? kUniqueColour : kRestColour, kBarRoom * shared, kSharedColour, kBarRoom + 12,
        100 * unique, row.shared_reads != 0 ? fmt::format(" + {:.4g}% shared", 100 * shared) : "");
    y += kBarPitch;
  }
  top += height + 62;
  return svg + "</g>\n";
}

}  // namespace

void ReadReport::add(const sql::Statement& row) {
  if (samples.empty() || samples.back().name != row[0].text()) samples.push_back({std::string(row[0].text()), {}});
  samples.back().rows.push_back({std::string(row[1].text()), row[2].integer(), row[3].integer()});
}

std::string ReadReport::title() const { return "Reads of " + counted(samples.size(), "sample") + " by reference"; }

std::string to_svg(const ReadReport& report) {
  size_t longest = 0, longest_sample = 0;
  for (const ReadReport::Sample& sample : report.samples) {
    longest_sample = std::max(longest_sample, display_width(printable(sample.name)));
    for (const ReadReport::Row& row : rows_to_draw(sample.rows))
      longest = std::max(longest, display_width(printable(row.reference)));
  }
  const double left = 32 + 8.5 * static_cast<double>(longest);
  double top = 100;
  std::string charts;
  for (const ReadReport::Sample& sample : report.samples) charts += draw_sample(sample, left, top);
  const std::string heading = fmt::format(
      R"(<text x="20" y="34" font-size="18">{}</text><rect x="20" y="52" width="14" height="14" fill="{}"/>)"
      R"(<text x="40" y="63">this reference alone</text><rect x="180" y="52" width="14" height="14" fill="{}"/>)"
      R"(<text x="200" y="63">shared with others, and so ambiguous</text>)",
      report.title(), kUniqueColour, kSharedColour);
  return svg_element(std::max(left + kBarRoom + 220, 520 + 9.0 * static_cast<double>(longest_sample)), top - 20,
                     heading + charts);
}

std::string to_html(const ReadReport& report) { return html_page(report.title(), to_svg(report)); }

}  // namespace kindb::shell
