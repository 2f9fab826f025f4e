// A design as JSON and as a picture.
#pragma once

#include <string>

#include "tilewright/npu.hpp"

namespace tilewright::cli {

std::string design_to_json(const npu::Design& design);
/// Throws an error that names the place of the fault. The result is not yet checked.
npu::Design design_from_json(const std::string& text);

/// The array and the streams of a sound design, as SVG.
std::string draw_design(const npu::Design& design);

}  // namespace tilewright::cli
