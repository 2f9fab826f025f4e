// The stored form of a design. A change to it needs a new version, and a reader for the old ones.
#include <fmt/core.h>

#include <set>

#include "cli/json.hpp"
#include "cli/npu/formats.hpp"

namespace tilewright::cli {
namespace {

using StepKind = npu::Step::Kind;

constexpr const char* kDesignFormat = "tilewright-npu";
constexpr Index kDesignVersion = 1;
constexpr int kMaxJsonDepth = 32;
/// In the order of `StepKind`.
constexpr const char* kStepNames[] = {"acquire", "release", "zero", "multiply", "repeat"};

template <class Item>
Json json_array(const std::vector<Item>& items);

Json json_of(const npu::Tile& tile) { return {tile.column, tile.row}; }
Json json_of(const npu::Loop& loop) { return {loop.size, loop.stride}; }
Json json_of(const npu::Shape& shape) { return {{"m", shape.m}, {"k", shape.k}, {"n", shape.n}}; }
Json json_of(const npu::Link& link) { return {{"from", link.from}, {"to", link.to}}; }
Json json_of(const npu::Batch& batch) { return json_array(batch); }

Json json_of(const npu::Fifo& fifo) {
  Json json{{"name", fifo.name},
            {"producer", json_of(fifo.producer)},
            {"consumers", json_array(fifo.consumers)},
            {"depth", fifo.depth},
            {"dtype", name_of(fifo.dtype)},
            {"elements", fifo.elements}};
  if (!fifo.to_stream.empty()) json["to_stream"] = json_array(fifo.to_stream);
  return json;
}

Json json_of(const npu::Step& step) {
  Json json{{"op", kStepNames[static_cast<int>(step.kind)]}};
  if (step.kind != StepKind::repeat) json["fifos"] = step.fifos;
  if (step.kind != StepKind::zero && step.kind != StepKind::multiply) json["count"] = step.count;
  if (step.kind == StepKind::repeat) json["body"] = json_array(step.body);
  return json;
}

Json json_of(const npu::Core& core) {
  return {{"tile", json_of(core.tile)}, {"program", json_array(core.program)}};
}

Json json_of(const npu::Transfer& transfer) {
  return {{"fifo", transfer.fifo},
          {"buffer", transfer.buffer},
          {"offset", transfer.offset},
          {"pattern", json_array(transfer.pattern)}};
}

template <class Item>
Json json_array(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(json_of(item));
  return json;
}

// People edit these files, so each FIFO, step and transfer gets one line.
std::string lay_out_json(const Json& json, const std::string& indent) {
  std::string flat = json.dump();
  if (flat.find('{', 1) == std::string::npos) return flat;
  const std::string inner = indent + "  ";
  std::string text;
  for (const auto& item : json.items()) {
    text += fmt::format("{}\n{}{}{}", text.empty() ? "" : ",", inner,
                        json.is_object() ? '"' + item.key() + "\": " : "",
                        lay_out_json(item.value(), inner));
  }
  return fmt::format("{}{}\n{}{}", flat.front(), text, indent, flat.back());
}

// A value, and where it stands in the file.
struct JsonField {
  const Json& json;
  std::string path;

  [[noreturn]] void refuse(const std::string& cause) const {
    throw std::runtime_error(fmt::format("{} {}", path.empty() ? "the design" : path, cause));
  }

  JsonField operator[](const char* key) const {
    if (!json.is_object()) refuse("must be an object");
    if (!json.contains(key)) refuse(fmt::format("lacks \"{}\"", key));
    return {json[key], path.empty() ? key : path + "." + key};
  }

  // A misspelt optional key would otherwise change the design in silence.
  void allow(const std::set<std::string>& keys) const {
    if (!json.is_object()) refuse("must be an object");
    for (const auto& item : json.items()) {
      if (!keys.contains(item.key())) refuse(fmt::format("has the unknown key \"{}\"", item.key()));
    }
  }

  Index integer() const {
    const double value = json.is_number() ? json.get<double>() : 0.5;
    if (std::abs(value) > 0x1p53 || value != std::floor(value)) {
      refuse("must be a whole number below 2^53, but is " + json.dump());
    }
    return static_cast<Index>(value);
  }

  std::string text() const {
    if (!json.is_string()) refuse("must be a string");
    return json.get<std::string>();
  }

  template <class Read>
  auto list(const Read& read) const {
    if (!json.is_array()) refuse("must be a list");
    std::vector<std::invoke_result_t<Read, JsonField>> items;
    for (size_t i = 0; i < json.size(); ++i) {
      items.push_back(std::invoke(read, JsonField{json[i], fmt::format("{}[{}]", path, i)}));
    }
    return items;
  }
};

template <class Pair>
Pair read_pair(const JsonField& field) {
  const std::vector<Index> values = field.list(&JsonField::integer);
  if (values.size() != 2) field.refuse("must hold two numbers");
  return {values[0], values[1]};
}

npu::Shape read_shape(const JsonField& field) {
  field.allow({"m", "k", "n"});
  return {field["m"].integer(), field["k"].integer(), field["n"].integer()};
}

DType read_dtype(const JsonField& field) {
  for (DType dtype : {DType::bf16, DType::f32}) {
    if (field.text() == name_of(dtype)) return dtype;
  }
  field.refuse("must be bfloat16 or float32");
}

npu::Fifo read_fifo(const JsonField& field) {
  field.allow({"name", "producer", "consumers", "depth", "dtype", "elements", "to_stream"});
  npu::Fifo fifo{field["name"].text(),
                 read_pair<npu::Tile>(field["producer"]),
                 field["consumers"].list(read_pair<npu::Tile>),
                 field["depth"].integer(),
                 read_dtype(field["dtype"]),
                 field["elements"].integer()};
  if (field.json.contains("to_stream")) {
    fifo.to_stream = field["to_stream"].list(read_pair<npu::Loop>);
  }
  return fifo;
}

npu::Link read_link(const JsonField& field) {
  field.allow({"from", "to"});
  return {field["from"].list(&JsonField::text), field["to"].list(&JsonField::text)};
}

npu::Step read_step(const JsonField& field) {
  const auto* name = std::find(std::begin(kStepNames), std::end(kStepNames), field["op"].text());
  if (name == std::end(kStepNames)) {
    field["op"].refuse("must be acquire, release, zero, multiply or repeat");
  }
  const auto kind = static_cast<StepKind>(name - kStepNames);
  if (kind == StepKind::repeat) {
    field.allow({"op", "count", "body"});
    return {kind, {}, field["count"].integer(), field["body"].list(read_step)};
  }
  if (kind == StepKind::zero || kind == StepKind::multiply) {
    field.allow({"op", "fifos"});
    return {kind, field["fifos"].list(&JsonField::text)};
  }
  field.allow({"op", "fifos", "count"});
  return {kind, field["fifos"].list(&JsonField::text), field["count"].integer()};
}

npu::Core read_core(const JsonField& field) {
  field.allow({"tile", "program"});
  return {read_pair<npu::Tile>(field["tile"]), field["program"].list(read_step)};
}

npu::Transfer read_transfer(const JsonField& field) {
  field.allow({"fifo", "buffer", "offset", "pattern"});
  return {field["fifo"].text(), field["buffer"].text(), field["offset"].integer(),
          field["pattern"].list(read_pair<npu::Loop>)};
}

Json parse_design_text(const std::string& text) {
  using Event = Json::parse_event_t;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Event event, const Json& value) {
    if (depth > kMaxJsonDepth) throw std::runtime_error("the JSON nests too deeply");
    if (event == Event::object_start) keys.emplace_back();
    if (event == Event::object_end) keys.pop_back();
    if (event == Event::key && !keys.back().insert(value.get<std::string>()).second) {
      throw std::runtime_error("an object has the key " + value.dump() + " twice");
    }
    return true;
  };
  try {
    return Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string cause = error.what();
    throw std::runtime_error("not valid JSON in UTF-8:" + cause.substr(cause.find(']') + 1));
  }
}

}  // namespace

std::string design_to_json(const npu::Design& design) {
  const Json json{{"format", kDesignFormat},           {"version", kDesignVersion},
                  {"device", design.device},           {"shape", json_of(design.shape)},
                  {"padded", json_of(design.padded)},  {"tile", json_of(design.tile)},
                  {"fifos", json_array(design.fifos)}, {"links", json_array(design.links)},
                  {"cores", json_array(design.cores)}, {"sequence", json_array(design.sequence)}};
  return lay_out_json(json, "") + "\n";
}

npu::Design design_from_json(const std::string& text) {
  const Json json = parse_design_text(text);
  const JsonField root{json, ""};
  if (root["format"].text() != kDesignFormat) {
    root["format"].refuse(fmt::format("must be \"{}\"", kDesignFormat));
  }
  if (const Index version = root["version"].integer(); version != kDesignVersion) {
    root["version"].refuse(
        fmt::format("is {}, but this program reads version {}", version, kDesignVersion));
  }
  root.allow({"format", "version", "device", "shape", "padded", "tile", "fifos", "links", "cores",
              "sequence"});
  return {root["device"].text(),
          read_shape(root["shape"]),
          read_shape(root["padded"]),
          read_shape(root["tile"]),
          root["fifos"].list(read_fifo),
          root["links"].list(read_link),
          root["cores"].list(read_core),
          root["sequence"].list([](const JsonField& batch) { return batch.list(read_transfer); })};
}

}  // namespace tilewright::cli
