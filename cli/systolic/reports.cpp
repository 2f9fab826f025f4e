#include <csv.h>
#include <fmt/core.h>

#include "cli/systolic/scalesim.hpp"
#include "cli/text.hpp"

namespace tilewright::systolic::cli {
namespace {

// Quoted, and with an apostrophe before what a spreadsheet would run as a formula.
std::string csv_text(const std::string& name) {
  std::string text = printable(name);
  const size_t start = text.find_first_not_of(' ');
  if (start != std::string::npos && start == text.find_first_of("=+-@")) text.insert(0, "'");
  std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), 0);
  csv_write(quoted.data(), quoted.size(), text.data(), text.size());
  return quoted;
}

}  // namespace

std::string compute_report(const Topology& topology, const std::vector<Cost>& costs) {
  std::string report =
      "LayerID,Total Cycles,Overall Util %,Layer Name,M,N,K,IFMAP Reads,Filter Reads,OFMAP "
      "Writes\n";
  for (size_t i = 0; i < costs.size(); ++i) {
    const Cost& cost = costs[i];
    const auto [m, n, k] = topology.products[i];
    report += fmt::format("{},{},{:.4f},{},{},{},{},{},{},{}\n", i, cost.cycles,
                          100 * cost.utilization, csv_text(topology.names[i]), m, n, k,
                          cost.a_reads, cost.b_reads, cost.c_writes);
  }
  return report;
}

std::string utilization_chart(const std::string& title, const Topology& topology,
                              const std::vector<Cost>& costs) {
  constexpr size_t kTop = 40, kPitch = 20, kFullBar = 400, kLetterWidth = 8;
  size_t left = 20;
  for (const std::string& name : topology.names) {
    left = std::max(left, 20 + kLetterWidth * name.size());
  }
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='sans-serif' "
      "font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n"
      "<text x='10' y='22' font-size='14'>{}</text>\n",
      left + kFullBar + 70, kTop + kPitch * costs.size() + 10, escape_xml(title));
  for (size_t i = 0; i < costs.size(); ++i) {
    const size_t y = kTop + kPitch * i;
    const auto bar = [&](double share, const char* colour) {
      return fmt::format("<rect x='{}' y='{}' width='{:.1f}' height='15' fill='{}'/>", left, y,
                         share * kFullBar, colour);
    };
    svg += fmt::format(
        "<text x='{0}' y='{1}' text-anchor='end'>{2}</text>{3}{4}"
        "<text x='{5}' y='{1}'>{6:.1f}%</text>\n",
        left - 8, y + 12, escape_xml(topology.names[i]), bar(1, "#e8e8e8"),
        bar(costs[i].utilization, "#2b6cb0"), left + kFullBar + 8, 100 * costs[i].utilization);
  }
  return svg + "</svg>\n";
}

}  // namespace tilewright::systolic::cli
