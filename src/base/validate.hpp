// Checks that every operation makes on its arrays. `name` is the argument's name in messages.
#pragma once

#include <string_view>

#include "base/errors.hpp"

namespace tilewright {

/// A known type, no negative extent, and element counts and byte offsets that fit 63 bits.
void check_layout(std::string_view operation, std::string_view name, const Layout& layout);

/// `check_layout`, the given shape, and no two elements at one address.
void check_output_layout(std::string_view operation, std::string_view name, const Layout& layout,
                         const Dims& shape);

/// An address that is not null unless the array is empty.
void check_not_null(std::string_view operation, std::string_view name, const Layout& layout,
                    const void* data);

/// The same, and aligned for the type.
void check_address(std::string_view operation, std::string_view name, const Layout& layout,
                   const void* data);

/// False only if the arrays share no byte. Blocks of one larger array that do not touch, such as
/// its left and right columns, are recognised as apart.
bool may_overlap(const Layout& a, const void* a_data, const Layout& b, const void* b_data);

/// `check_not_null` on an input, which must not overlap the output. It may be unaligned, as weights
/// that are mapped from a file often are.
void check_input(std::string_view operation, std::string_view name, const Layout& input,
                 const void* input_data, const Layout& output, const void* output_data);

/// Broadcasts `shape` with `other` by NumPy's rules, in place. False if they do not broadcast.
bool broadcast_shape(Dims& shape, const Dims& other);

/// The strides that read `layout` as if it had `shape`. False if it does not broadcast to that.
bool broadcast_strides(const Layout& layout, const Dims& shape, Dims& strides);

}  // namespace tilewright
