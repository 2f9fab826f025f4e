// The stages of a check, and the one that finds elements which a pattern misses or hits twice.
#include <set>

#include "base/available_memory.hpp"
#include "npu/machine.hpp"

namespace tilewright::npu {
namespace {

constexpr Index kMaxProblems = 20;

// Which words of a buffer some patterns visit.
class Coverage {
 public:
  Coverage(Index elements, DType dtype) : per_word_(kWordBytes / size_of(dtype)) {
    check_available_memory(kOperation, elements / per_word_);
    visited_.resize(ceil_div(elements, per_word_));
  }

  void add(const Pattern& pattern, Index start) {
    for_each_run(pattern, {0, length_of(pattern)}, [&](Index offset, Index count) {
      const auto begin = visited_.begin() + (start + offset) / per_word_;
      const auto end = begin + count / per_word_;
      if (first_twice_ < 0) {
        const auto again = std::find(begin, end, 1);
        if (again != end) first_twice_ = (again - visited_.begin()) * per_word_;
      }
      std::fill(begin, end, 1);
    });
  }

  void report(const std::string& subject, const char* verb, bool only_once,
              Problems& problems) const {
    const auto missed = std::find(visited_.begin(), visited_.end(), 0);
    if (missed != visited_.end()) {
      problems.push_back(concat(subject, ": ", std::count(missed, visited_.end(), 0) * per_word_,
                                " of ", std::ssize(visited_) * per_word_, " elements are never ",
                                verb, ", the first at ", (missed - visited_.begin()) * per_word_,
                                "; correct the sizes and strides"));
    }
    if (only_once && first_twice_ >= 0) {
      problems.push_back(concat(subject, ": element ", first_twice_, " is ", verb,
                                " twice; correct the offsets and strides"));
    }
  }

 private:
  Index per_word_, first_twice_ = -1;
  std::vector<std::uint8_t> visited_;
};

void check_coverage(const Design& design, Problems& problems) {
  for (const Fifo& fifo : design.fifos) {
    if (fifo.to_stream.empty()) continue;
    Coverage coverage(fifo.elements, fifo.dtype);
    const std::string subject = concat("FIFO ", fifo.name, " on ", describe(fifo.producer));
    if (length_of(fifo.to_stream) > fifo.elements) {
      problems.push_back(concat(subject, ": the pattern reads ", length_of(fifo.to_stream),
                                " elements of an object of ", fifo.elements));
      continue;
    }
    coverage.add(fifo.to_stream, 0);
    coverage.report(subject, "read", true, problems);
  }
  for (int index = 0; index <= kOutput; ++index) {
    const HostBuffer buffer = operand(design.padded, index);
    Coverage coverage(buffer.elements(), buffer.dtype);
    for (const Batch& batch : design.sequence) {
      for (const Transfer& transfer : batch) {
        if (operand_index(transfer) == index) coverage.add(transfer.pattern, transfer.offset);
      }
    }
    coverage.report(concat("buffer ", buffer.name), index == kOutput ? "written" : "read",
                    index == kOutput, problems);
  }
}

// One mistake tends to recur in every column and batch.
Problems condensed(const Problems& problems) {
  Problems kept;
  std::set<std::string> seen;
  for (const std::string& problem : problems) {
    if (seen.insert(problem).second && std::ssize(kept) < kMaxProblems) kept.push_back(problem);
  }
  if (seen.size() > kept.size()) kept.push_back(concat("and ", seen.size() - kept.size(), " more"));
  return kept;
}

}  // namespace

std::vector<std::string> check(const Design& design) {
  Problems problems;
  try {
    validate(design);
    check_limits(design, problems);
    if (problems.empty()) {
      check_coverage(design, problems);
      launch(design, nullptr);
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    problems.emplace_back(error.what() + concat(kOperation, ": ").size());
  }
  return condensed(problems);
}

void require_sound(const Design& design) {
  std::string text;
  for (const std::string& problem : check(design)) text += (text.empty() ? "" : "\n") + problem;
  if (!text.empty()) fail_value(kOperation, text);
}

}  // namespace tilewright::npu
