#include <csv.h>
#include <fmt/core.h>

#include <optional>
#include <set>
#include <utility>

#include "base/errors.hpp"
#include "cli/systolic/scalesim.hpp"

namespace tilewright::systolic::cli {
namespace {

using Fields = std::vector<std::string>;

constexpr Index kMaxLayerSide = 1'000'000'000;
constexpr size_t kMaxLayers = 100'000;

// Without the empty fields at the end, since SCALE-Sim's lines end in a comma.
Fields split_fields(const std::string& line, char separator, const Place& place) {
  Fields fields;
  const auto add = [](void* text, size_t size, void* list) {
    static_cast<Fields*>(list)->emplace_back(static_cast<const char*>(text), size);
  };
  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  csv_set_delim(&parser, separator);
  const bool valid =
      csv_parse(&parser, line.data(), line.size(), add, nullptr, &fields) == line.size() &&
      csv_fini(&parser, add, nullptr, &fields) == 0;
  csv_free(&parser);
  if (!valid) place.fail("a quotation mark is misplaced or not closed");
  for (std::string& field : fields) {
    field.erase(field.find_last_not_of(' ') + 1).erase(0, field.find_first_not_of(' '));
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

// Where a header puts each size, in the order of SCALE-Sim's own files.
struct Columns {
  Fields titles;
  std::vector<size_t> sizes;
  size_t name = 0;

  Columns(const Fields& header, const Place& place) : titles(header) {
    const bool is_gemm = !find("m").empty() || !find("k").empty();
    const Fields wanted =
        is_gemm ? Fields{"M", "N", "K"}
                : Fields{"IFMAP Height", "IFMAP Width", "Filter Height", "Filter Width",
                         "Channels",     "Num Filter",  "Strides"};
    for (const std::string& title : wanted) {
      const std::vector<size_t> found = find(title);
      if (found.size() != 1) {
        place.fail(fmt::format(
            "the header needs one column '{}'. A topology starts with "
            "'Layer, M, N, K' or 'Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter "
            "Width, Channels, Num Filter, Strides'",
            title));
      }
      sizes.push_back(found[0]);
    }
    while (holds_size(name)) ++name;
    for (const char* title : {"Name", "Layer", "Layer name"}) {
      for (size_t column : find(title)) name = column;
    }
  }

  bool holds_size(size_t column) const { return std::count(sizes.begin(), sizes.end(), column); }

  // Case, spaces and a plural's s do not count.
  std::vector<size_t> find(const std::string& title) const {
    std::vector<size_t> found;
    const std::string wanted = simplified(title);
    for (size_t column = 0; column < titles.size(); ++column) {
      const std::string given = simplified(titles[column]);
      if (given == wanted || given + 's' == wanted || given == wanted + 's')
        found.push_back(column);
    }
    return found;
  }
};

// A convolution is the product of its windows and its filters.
Product lower_convolution(const std::vector<Index>& sizes, Schedule schedule, const Place& place) {
  const Index stride = sizes[6], rounding = schedule == Schedule::scalesim ? stride - 1 : 0;
  const auto output_side = [&](Index input, Index filter) {
    if (filter > input) place.fail("the filter is larger than the input");
    return (input - filter + rounding) / stride + 1;
  };
  return {output_side(sizes[0], sizes[2]) * output_side(sizes[1], sizes[3]), sizes[5],
          checked_product("systolic", sizes[2] * sizes[3], sizes[4])};
}

void add_layers(Topology& topology, const std::string& name, std::vector<Index> sizes,
                Schedule schedule, const Place& place) try {
  // To SCALE-Sim, "DP" in a name means depthwise: a layer for each channel.
  const bool is_gemm = sizes.size() == 3;
  const bool is_depthwise = !is_gemm && name.find("DP") != std::string::npos;
  const size_t count = is_depthwise ? std::exchange(sizes[4], 1) : 1;
  if (topology.names.size() + count > kMaxLayers) {
    place.fail(fmt::format("there are more than {} layers", kMaxLayers));
  }
  if (simplified(name) == "total") place.fail("this looks like a sum; remove or rename the row");
  if (name.size() > 256) place.fail("the layer's name is longer than 256 bytes");
  const Product product =
      is_gemm ? Product{sizes[0], sizes[1], sizes[2]} : lower_convolution(sizes, schedule, place);
  estimate({1, 1}, product);  // An overflow is reported here, where its line is known.
  for (size_t i = 0; i < count; ++i) {
    topology.names.push_back(is_depthwise ? fmt::format("{}Channel_{}", name, i) : name);
    topology.products.push_back(product);
  }
} catch (const Error& error) {
  place.fail(error.what());
}

}  // namespace

Topology read_topology(const Path& file, Schedule schedule) {
  Topology topology;
  std::optional<Columns> columns;
  std::set<std::string> unmodelled;
  Place place{file};
  char separator = ',';
  for (const std::string& line : read_lines(file)) {
    ++place.line;
    // Spreadsheets also save with semicolons or tabs. The header shows which.
    if (place.line == 1 && line.starts_with("sep=")) continue;
    if (!columns)
      separator = line.find(',') != line.npos ? ',' : line.find(';') != line.npos ? ';' : '\t';
    Fields fields = split_fields(line, separator, place);
    if (fields.empty()) continue;
    if (!columns) {
      columns.emplace(fields, place);
      continue;
    }
    const Fields& titles = columns->titles;
    fields.resize(std::max(fields.size(), titles.size() + 1));
    std::vector<Index> sizes;
    for (size_t column : columns->sizes) {
      sizes.push_back(place.count(titles[column], fields[column], kMaxLayerSide));
    }
    for (size_t column = 0; column < fields.size(); ++column) {
      if (column == columns->name || columns->holds_size(column) || fields[column].empty())
        continue;
      if (column < titles.size()) {
        unmodelled.insert("column " + titles[column]);
      } else if (fields[column].find(':') != std::string::npos) {
        unmodelled.insert("sparsity ratios");
      } else {
        place.fail("there are more fields than the header has columns");
      }
    }
    add_layers(topology, fields[columns->name], sizes, schedule, place);
  }
  if (topology.names.empty()) Place{file}.fail("there are no layers");
  topology.unmodelled.assign(unmodelled.begin(), unmodelled.end());
  return topology;
}

}  // namespace tilewright::systolic::cli
