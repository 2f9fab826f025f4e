// The array as a grid with the shims at the bottom. Streams run in the gaps between the tiles.
#include <fmt/core.h>

#include <map>

#include "cli/npu/formats.hpp"
#include "cli/text.hpp"
#include "npu/design.hpp"

namespace tilewright::cli {
namespace {

constexpr Index kBoxWidth = 104, kBoxHeight = 48, kPitchX = 192, kPitchY = 76, kHeading = 64;
constexpr Index kLaneWidth = 6, kLanesInGap = 13, kArrayRows = npu::kFirstCoreRow + npu::kCoreRows;
constexpr const char* kStreamColours[] = {"#0072b2", "#009e73", "#d55e00", "#666666"};

Index box_left(const npu::Tile& tile) { return (tile.column + 1) * kPitchX - kBoxWidth; }
Index box_top(const npu::Tile& tile) { return kHeading + (kArrayRows - 1 - tile.row) * kPitchY; }

// The host buffer that each FIFO carries, followed through the links.
std::map<std::string, int> carried_operands(const npu::Design& design) {
  std::map<std::string, int> carried;
  for (const npu::Batch& batch : design.sequence) {
    for (const npu::Transfer& each : batch) carried[each.fifo] = npu::operand_index(each);
  }
  for (const npu::Link& link : design.links) {
    const bool forward = carried.contains(link.from[0]);
    const auto known = carried.find(forward ? link.from[0] : link.to[0]);
    if (known == carried.end()) continue;
    for (const std::string& name : forward ? link.to : link.from) carried[name] = known->second;
  }
  return carried;
}

// Hands out the lanes beside each column, and the places on the left edge of each tile.
class StreamRouter {
 public:
  std::string draw(const npu::Fifo& fifo, int operand) {
    std::map<Index, Index> lanes;
    const auto lane = [&](const npu::Tile& tile) {
      if (!lanes.contains(tile.column)) {
        const Index index = lanes_used_[tile.column]++ % kLanesInGap;
        lanes[tile.column] = box_left(tile) - (index + 2) * kLaneWidth;
      }
      return lanes[tile.column];
    };
    const Index start_x = lane(fifo.producer), start_y = port(fifo.producer);
    std::string paths;
    for (const npu::Tile& tile : fifo.consumers) {
      const Index crossing = box_top(tile) + kBoxHeight + 6 + 5 * operand, y = port(tile);
      const std::string across =
          tile.column == fifo.producer.column ? "" : fmt::format("V{}H{}", crossing, lane(tile));
      paths += fmt::format("<path d=\"M{} {}H{}{}V{}H{}m-5 -2l5 2l-5 2\"/>",
                           box_left(fifo.producer), start_y, start_x, across, y, box_left(tile));
    }
    return fmt::format(
        "<g fill=\"none\" stroke=\"{}\" stroke-width=\"1.5\"><title>{}: {} × {}, {} deep</title>"
        "{}</g>\n",
        kStreamColours[operand], escape_xml(fifo.name), fifo.elements, name_of(fifo.dtype),
        fifo.depth, paths);
  }

  bool reaches(const npu::Tile& tile) const { return ports_used_.contains(tile); }

 private:
  Index port(const npu::Tile& tile) {
    return box_top(tile) + 2 + ports_used_[tile]++ * (npu::is_memory(tile) ? 4 : 14);
  }

  std::map<Index, Index> lanes_used_;
  std::map<npu::Tile, Index> ports_used_;
};

}  // namespace

std::string draw_design(const npu::Design& design) {
  const Index columns = npu::find_device(design.device).columns;
  std::string svg = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {} {}\" font-family=\"sans-serif\" "
      "font-size=\"11\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
      "<text x=\"16\" y=\"24\" font-size=\"15\">{}: ({}×{}) · ({}×{})</text>\n",
      columns * kPitchX + 16, kHeading + kArrayRows * kPitchY, escape_xml(design.device),
      design.shape.m, design.shape.k, design.shape.k, design.shape.n);
  for (int index = 0; index <= npu::kOutput; ++index) {
    svg +=
        fmt::format("<text x=\"{}\" y=\"44\" fill=\"{}\">streams of {}</text>\n", 16 + 96 * index,
                    kStreamColours[index], npu::operand(design.shape, index).name);
  }
  const std::map<std::string, int> carried = carried_operands(design);
  StreamRouter router;
  for (const npu::Fifo& fifo : design.fifos) {
    svg +=
        router.draw(fifo, carried.contains(fifo.name) ? carried.at(fifo.name) : npu::kOutput + 1);
  }
  for (Index index = 0; index < columns * kArrayRows; ++index) {
    const npu::Tile tile{index / kArrayRows, index % kArrayRows};
    svg += fmt::format(
        "<g opacity=\"{}\"><rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" fill=\"#eef1f5\" "
        "stroke=\"#445\"/><text x=\"{}\" y=\"{}\" text-anchor=\"middle\">{}</text></g>\n",
        router.reaches(tile) ? 1.0 : 0.25, box_left(tile), box_top(tile), kBoxWidth, kBoxHeight,
        box_left(tile) + kBoxWidth / 2, box_top(tile) + kBoxHeight / 2 + 4, npu::describe(tile));
  }
  return svg + "</svg>\n";
}

}  // namespace tilewright::cli
