// Random products and their right answers, for the test benches and the host.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "shape.hpp"

struct Trial {
  int m, n, k;
  std::vector<int> a, b, expected;

  Trial(int rows, int cols, int depth, std::mt19937& random)
      : m(rows), n(cols), k(depth), a(std::size_t(m) * k), b(std::size_t(k) * n) {
    for (int& value : a) value = draw(random);
    for (int& value : b) value = draw(random);
    for (std::size_t i = 0; i < std::size_t(m); ++i) {
      for (std::size_t j = 0; j < std::size_t(n); ++j) {
        unsigned sum = 0;
        for (std::size_t p = 0; p < std::size_t(k); ++p) {
          sum += unsigned(a[i * k + p]) * unsigned(b[p * n + j]);
        }
        expected.push_back(int(sum));
      }
    }
  }

  // A result buffer in which every element is wrong until it is written.
  std::vector<int> blank() const {
    std::vector<int> c = expected;
    for (int& value : c) value = ~value;
    return c;
  }

 private:
  static int draw(std::mt19937& random) { return Operand(random()); }
};

// Every shape with sides of 1, or one off the array's, and then `count` random ones.
inline std::vector<Trial> make_trials(int count, std::mt19937& random) {
  std::vector<Trial> trials;
  const int edges[] = {1, kRows > 1 ? kRows - 1 : 1, kRows + 1};
  for (int m : edges) {
    for (int n : edges) {
      for (int k : edges) trials.emplace_back(m, n, k, random);
    }
  }
  for (int i = 0; i < count; ++i) {
    const int m = 1 + random() % (3 * kRows), n = 1 + random() % (3 * kCols);
    const int k = 1 + random() % (i % 8 == 0 ? 600 : 3 * kRows);
    trials.emplace_back(m, n, k, random);
  }
  return trials;
}
