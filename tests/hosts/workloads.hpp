// One call of each operation and method, for the tests that every one of them must pass.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "reference/tensor.hpp"

namespace tilewright::testing {

struct Workload {
  using Inputs = std::vector<View>;

  std::string name;
  std::vector<Layout> input_layouts;
  Layout output_layout;
  std::function<void(const Inputs&, const MutableView&)> call;
  bool takes_strides = true;
};

/// A workload with random inputs, and the result that one thread gets.
class Job : public Workload {
 public:
  explicit Job(const Workload& workload);

  /// Runs it again, into a new output.
  bool gives_the_same_bits() const;
  bool is_expected(const reference::Tensor& output) const;

  Inputs inputs;
  reference::Tensor expected;

 private:
  std::vector<reference::Tensor> storage_;
};

/// Each is large enough to use several threads. They outlive the exit handlers.
const std::vector<Job>& all_jobs();

}  // namespace tilewright::testing
