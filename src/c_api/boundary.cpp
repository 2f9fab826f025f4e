#include "c_api/boundary.hpp"

#include <cstdio>
#include <new>

namespace tilewright::c_api {
namespace {

// A fixed buffer, so that reporting a failed allocation cannot fail too.
thread_local char last_error[1024];

static_assert(TW_C128 == static_cast<int>(DType::c128) && TW_C128 + 1 == kDTypeCount);
static_assert(TW_OUT_OF_MEMORY == static_cast<int>(ErrorCode::out_of_memory));

}  // namespace

tw_status status_of_current_exception(const char* operation) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    std::snprintf(last_error, sizeof last_error, "%s", error.what());
    return static_cast<tw_status>(error.code());
  } catch (const std::bad_alloc&) {
    std::snprintf(last_error, sizeof last_error, "%s: out of memory", operation);
    return TW_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    std::snprintf(last_error, sizeof last_error, "%s: %s", operation, error.what());
    return TW_INTERNAL_ERROR;
  }
}

MutableView view_of(std::string_view operation, std::string_view name, const tw_view* view) {
  const int rank = required(operation, name, view).rank;
  if (rank < 0 || rank > kMaxRank) {
    fail_value(operation, name, " has rank ", rank, ", outside 0 to ", kMaxRank);
  }
  if (rank > 0 && view->shape == nullptr) fail_value(operation, name, " has a null shape");
  const auto dtype = static_cast<DType>(view->dtype);
  const Dims shape(std::span(view->shape, rank));
  void* const data = const_cast<void*>(view->data);
  if (view->strides != nullptr) {
    return {data, Layout(dtype, shape, Dims(std::span(view->strides, rank)))};
  }
  try {
    return {data, Layout(dtype, shape)};
  } catch (const Error&) {
    fail_value(operation, "the sizes of ", name, " overflow: shape ", shape);
  }
}

}  // namespace tilewright::c_api

const char* tw_last_error(void) { return tilewright::c_api::last_error; }
