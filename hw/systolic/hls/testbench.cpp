// Checks mmult against the plain product, as ordinary C++ or in Vitis's C simulation.
#include <cstdio>

#include "../common/trial.hpp"
#include "mmult.hpp"

int main() {
  std::mt19937 random(1);
  const std::vector<Trial> trials = make_trials(16, random);
  for (const Trial& trial : trials) {
    std::vector<int> c = trial.blank();
    mmult(trial.a.data(), trial.b.data(), c.data(), trial.m, trial.k, trial.n);
    if (c != trial.expected) {
      std::fprintf(stderr, "mmult is wrong for M=%d N=%d K=%d\n", trial.m, trial.n, trial.k);
      return 1;
    }
  }
  std::printf("mmult: %zu products are exact\n", trials.size());
}
