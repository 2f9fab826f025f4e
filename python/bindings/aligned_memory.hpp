// An allocator in the form that NumPy takes, whose blocks start on a cache line. NumPy's own start
// at 16 bytes, so that each wide store would touch two lines.
#pragma once

#include <cstddef>

namespace tilewright::python {

void* allocate_aligned(void* context, std::size_t bytes) noexcept;
void* allocate_aligned_zeros(void* context, std::size_t count, std::size_t size) noexcept;
void* resize_aligned(void* context, void* memory, std::size_t bytes) noexcept;
void free_aligned(void* context, void* memory, std::size_t bytes) noexcept;

}  // namespace tilewright::python
