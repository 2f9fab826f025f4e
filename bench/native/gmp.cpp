// Integer products against GMP's mpn_mul and mpn_sqr, on one thread.
//
//   bench_gmp [SIZE...]    A size is in bits: 1e6, 1e6x1e4 for unequal operands, 1e6s to square.
#include <gmp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include "reference/bigint.hpp"
#include "tilewright/bigint.hpp"

namespace {

using tilewright::Index;
using tilewright::reference::Limbs;

template <class Run>
double seconds_per_call(const Run& run, Index calls) {
  const auto start = std::chrono::steady_clock::now();
  for (Index call = 0; call < calls; ++call) run();
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
  return spent.count() / static_cast<double>(calls);
}

bool compare(const std::string& size) {
  char* rest = nullptr;
  const auto limbs_in = [&](const char* text) {
    return static_cast<Index>(std::clamp(std::strtod(text, &rest), 1.0, 1e11) + 63) / 64;
  };
  const Index first = limbs_in(size.c_str()), second = *rest == 'x' ? limbs_in(rest + 1) : first;
  const bool square = *rest == 's';
  const Index a_size = std::max(first, second), b_size = std::min(first, second);
  const Limbs a = tilewright::reference::random_limbs(a_size, 1);
  const Limbs other = tilewright::reference::random_limbs(b_size, 2), &b = square ? a : other;
  Limbs ours(a_size + b_size), theirs(a_size + b_size);
  const auto run_ours = [&] {
    tilewright::bigint::multiply(ours.data(), a.data(), a_size, b.data(), b_size);
  };
  const auto run_theirs = [&] {
    if (square) return mpn_sqr(theirs.data(), a.data(), a_size);
    mpn_mul(theirs.data(), a.data(), a_size, b.data(), b_size);
  };

  const Index calls = 1 + 200'000 / (a_size * std::min<Index>(b_size, 100) + 10);
  double our_best = 1e9, their_best = 1e9;
  for (double spent = 0; spent < 0.1 + 3 * std::min(their_best, 1.0);) {
    our_best = std::min(our_best, seconds_per_call(run_ours, calls));
    their_best = std::min(their_best, seconds_per_call(run_theirs, calls));
    spent += (our_best + their_best) * static_cast<double>(calls);
  }
  std::printf("%-12s %14.3f %14.3f %7.2fx%s\n", size.c_str(), 1e6 * our_best, 1e6 * their_best,
              their_best / our_best, ours == theirs ? "" : "  MISMATCH");
  return ours == theirs;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> sizes(argv + 1, argv + argc);
  if (sizes.empty()) {
    sizes = {"64",  "128", "256",  "640",  "1e3",  "3e3",    "1e4",     "3e4",     "1e5",    "1e6",
             "1e7", "1e8", "1e3s", "1e4s", "1e6s", "1e6x64", "1e6x1e3", "1e6x1e4", "1e8x1e5"};
  }
  tilewright::set_num_threads(1);
  std::printf("%-12s %14s %14s %8s\n", "bits", "Tilewright, us", "GMP, us", "ratio");
  bool correct = true;
  for (const std::string& size : sizes) correct = compare(size) && correct;
  return correct ? 0 : 1;
}
