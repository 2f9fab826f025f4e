#include "mpi/agreement.hpp"

#include <cstdio>

#include "base/available_memory.hpp"
#include "base/errors.hpp"
#include "tilewright/runtime.hpp"

namespace tilewright::mpi {

void check_same(Network& network, std::string_view operation,
                std::initializer_list<Setting> settings) {
  // One length for all operations, so that ranks in different ones still meet here.
  constexpr int kSlots = 16;
  Setting all[kSlots] = {{"the operation", operation.back() + 256 * std::ssize(operation)}};
  std::copy(settings.begin(), settings.end(), all + 1);
  Index extremes[2 * kSlots];
  for (int i = 0; i < kSlots; ++i) {
    extremes[i] = all[i].value;
    extremes[kSlots + i] = ~all[i].value;
  }
  network.take_largest(extremes);
  for (int i = 0; i < kSlots; ++i) {
    const Index least = ~extremes[kSlots + i], most = extremes[i];
    if (least == most) continue;
    if (i == 0) fail_value("mpi", "the ranks are in different operations");
    fail_value(operation, "the ranks disagree on ", all[i].name, ", from ", least, " to ", most);
  }
}

void together(Network& network, std::string_view operation, const std::function<void()>& local) {
  // A fixed buffer, so that reporting a failed allocation cannot fail too.
  struct {
    ErrorCode code{};
    char message[508] = {};
  } report;
  const auto length = static_cast<int>(operation.size());
  try {
    local();
  } catch (const Error& error) {
    report.code = error.code();
    std::snprintf(report.message, sizeof report.message, "%s", error.what());
  } catch (const std::bad_alloc&) {
    report.code = ErrorCode::out_of_memory;
    std::snprintf(report.message, sizeof report.message, "%.*s: out of memory", length,
                  operation.data());
  }
  Index from_end = report.code != ErrorCode{} ? network.ranks() - network.rank() : 0;
  network.take_largest({&from_end, 1});
  if (from_end == 0) return;
  const auto culprit = static_cast<int>(network.ranks() - from_end);
  network.broadcast(&report, sizeof report, culprit);
  throw Error(report.code, concat(report.message, " (on rank ", culprit, ")"));
}

void check_memory(Network& network, std::string_view operation, Index bytes) {
  Index most = bytes;
  network.take_largest({&most, 1});
  if (most <= kMaxKeptScratchBytes / network.ranks()) return;
  const Index total = network.sum_on_this_machine(bytes);
  together(network, operation, [&] { check_available_memory(operation, total); });
}

}  // namespace tilewright::mpi
