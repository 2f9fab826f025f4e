#include "cli/mpi/trials.hpp"

#include <malloc.h>

#include <fstream>
#include <numeric>

#include "base/memory.hpp"
#include "bigint/limbs.hpp"
#include "cli/mpi/timing.hpp"
#include "mpi/agreement.hpp"
#include "mpi/communicator.hpp"
#include "reference/bigint.hpp"
#include "reference/flat_spectrum.hpp"
#include "tilewright/mpi.hpp"

namespace tilewright::cli {
namespace {

/// The growth of resident memory from its making to its peak, as Linux counts it.
class MemoryWatch {
 public:
  MemoryWatch() {
    release_scratch();
#if defined(__GLIBC__)
    malloc_trim(0);
#endif
    std::ofstream("/proc/self/clear_refs") << "5";
    start_ = status("VmRSS:");
  }

  double shares(Index total_bytes, int ranks) const {
    return over_ranks(status("VmHWM:") - start_, MPI_MAX) * ranks /
           static_cast<double>(total_bytes);
  }

 private:
  static double status(const std::string& key) {
    std::ifstream file("/proc/self/status");
    double kibibytes = 0;
    for (std::string word; file >> word;) {
      if (word == key) file >> kibibytes;
    }
    return 1024 * kibibytes;
  }

  double start_;
};

template <class Real>
Outcome try_fft_of(const Dims& shape, mpi::Order order, double budget) {
  using Complex = std::complex<Real>;
  mpi::Communicator world(MPI_COMM_WORLD);
  const MemoryWatch memory;
  mpi::FftPlan plan(MPI_COMM_WORLD, dtype_of<Complex>, shape, {.order = order});
  const mpi::Block in = plan.input_block(), out = plan.output_block();
  Buffer input, output;
  mpi::check_memory(world, "bench",
                    (in.count + out.count) * sizeof(Complex) + plan.workspace_bytes());
  mpi::together(world, "bench", [&] {
    input = Buffer("bench", in.count * sizeof(Complex));
    output = Buffer("bench", out.count * sizeof(Complex));
  });
  for (Index i = 0; i < in.count; ++i) {
    input.data<Complex>()[i] = Complex(reference::chirp_signal(shape, in.first + i));
  }
  const auto run = [&] { plan.run(input.data(), output.data()); };
  run();

  double squares = 0;
  for (Index i = 0; i < out.count; ++i) {
    const Index at = out.first + i;
    const Index k =
        order == mpi::Order::natural ? at : reference::untransposed_index(shape, plan.split(), at);
    squares += std::norm(std::complex<double>(output.data<Complex>()[i]) -
                         reference::chirp_spectrum(shape, k));
  }
  const Index size = Layout(dtype_of<Complex>, shape).size();
  const auto points = static_cast<double>(size);
  const double error = std::sqrt(over_ranks(squares, MPI_SUM)) / points;
  const double seconds = best_collective_time(run, budget);
  return {.seconds = seconds,
          .gflops = 5 * points * std::log2(points) / seconds / 1e9,
          .error = error,
          .correct = error < 20 * std::numeric_limits<Real>::epsilon(),
          .shares = memory.shares(size * sizeof(Complex), world.ranks())};
}

reference::Remainders remainders_of(const reference::Limbs& block, Index first, int ranks) {
  const auto own = reference::Remainders::of(block, first);
  std::vector<reference::Remainders> all(ranks);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  return std::accumulate(all.begin(), all.end(), reference::Remainders{});
}

}  // namespace

Outcome try_fft(const Dims& shape, DType dtype, mpi::Order order, double budget) {
  return dtype == DType::c64 ? try_fft_of<float>(shape, order, budget)
                             : try_fft_of<double>(shape, order, budget);
}

Outcome try_product(Index a_bits, Index b_bits, double budget) {
  mpi::Communicator world(MPI_COMM_WORLD);
  const MemoryWatch memory;
  const Index a_size = ceil_div(a_bits, 64), b_size = ceil_div(b_bits, 64);
  const mpi::Block a_block = mpi::block_of(a_size, MPI_COMM_WORLD);
  const mpi::Block b_block = mpi::block_of(b_size, MPI_COMM_WORLD);
  const mpi::Block block = mpi::block_of(a_size + b_size, MPI_COMM_WORLD);
  reference::Limbs a, b, product;
  mpi::check_memory(world, "bench", 2 * block.count * bigint::kLimbBytes);
  mpi::together(world, "bench", [&] {
    a = reference::random_limbs(a_block.count, 1, a_block.first);
    b = reference::random_limbs(b_block.count, 2, b_block.first);
    product.resize(block.count);
  });
  const double seconds = best_collective_time(
      [&] { mpi::multiply(MPI_COMM_WORLD, product.data(), a.data(), a_size, b.data(), b_size); },
      budget);

  const auto a_check = remainders_of(a, a_block.first, world.ranks());
  const auto b_check = remainders_of(b, b_block.first, world.ranks());
  const bool correct = remainders_of(product, block.first, world.ranks()) == a_check * b_check;
  return {.seconds = seconds,
          .error = correct ? 0.0 : 1.0,
          .correct = correct,
          .shares = memory.shares(2 * (a_size + b_size) * bigint::kLimbBytes, world.ranks())};
}

}  // namespace tilewright::cli
