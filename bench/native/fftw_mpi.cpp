// Distributed transforms against FFTW-MPI, with one thread a rank. FFTW plans with FFTW_MEASURE,
// which is not counted, and may destroy its input. Planning takes minutes, so it is kept in the
// files fftw-mpi-*.wisdom of the current folder.
//
//   mpirun -n 2 bench_fftw_mpi [c64|c128] [N [N [N]]]
#include <fftw3-mpi.h>

#include <cstdio>
#include <cstring>

#include "base/memory.hpp"
#include "cli/mpi/timing.hpp"
#include "reference/flat_spectrum.hpp"
#include "tilewright/mpi.hpp"

namespace {

using namespace tilewright;

template <class Real>
struct Fftw;
template <>
struct Fftw<float> {
  using Complex = fftwf_complex;
  static constexpr auto size_1d = fftwf_mpi_local_size_1d;
  static constexpr auto size = fftwf_mpi_local_size_transposed;
  static constexpr auto plan = fftwf_mpi_plan_dft;
  static constexpr auto execute = fftwf_execute;
  static constexpr auto destroy = fftwf_destroy_plan;
  static constexpr auto load_wisdom = fftwf_import_wisdom_from_filename;
  static constexpr auto save_wisdom = fftwf_export_wisdom_to_filename;
  static constexpr auto gather_wisdom = fftwf_mpi_gather_wisdom;
};
template <>
struct Fftw<double> {
  using Complex = fftw_complex;
  static constexpr auto size_1d = fftw_mpi_local_size_1d;
  static constexpr auto size = fftw_mpi_local_size_transposed;
  static constexpr auto plan = fftw_mpi_plan_dft;
  static constexpr auto execute = fftw_execute;
  static constexpr auto destroy = fftw_destroy_plan;
  static constexpr auto load_wisdom = fftw_import_wisdom_from_filename;
  static constexpr auto save_wisdom = fftw_export_wisdom_to_filename;
  static constexpr auto gather_wisdom = fftw_mpi_gather_wisdom;
};

template <class Real>
void compare(const Dims& shape, bool transposed, bool prints) {
  using Peer = Fftw<Real>;
  using Complex = std::complex<Real>;
  const unsigned order = !transposed         ? 0
                         : shape.size() == 1 ? FFTW_MPI_SCRAMBLED_OUT
                                             : FFTW_MPI_TRANSPOSED_OUT;
  const unsigned flags = FFTW_MEASURE | FFTW_DESTROY_INPUT | order;
  std::ptrdiff_t unused[4];
  const Index peer_count = shape.size() == 1
                               ? Peer::size_1d(shape[0], MPI_COMM_WORLD, FFTW_FORWARD, flags,
                                               unused, unused + 1, unused + 2, unused + 3)
                               : Peer::size(shape.size(), shape.begin(), MPI_COMM_WORLD, unused,
                                            unused + 1, unused + 2, unused + 3);
  mpi::FftPlan ours(MPI_COMM_WORLD, dtype_of<Complex>, shape,
                    {.order = transposed ? mpi::Order::transposed_output : mpi::Order::natural});
  const Index count = std::max({peer_count, ours.input_block().count, ours.output_block().count});
  const Index bytes = count * sizeof(Complex);
  const Buffer signal("bench", bytes), input("bench", bytes), output("bench", bytes);
  const std::string wisdom = concat("fftw-mpi-", dtype_of<Complex>, ".wisdom");
  Peer::load_wisdom(wisdom.c_str());
  const auto theirs =
      Peer::plan(shape.size(), shape.begin(), input.data<typename Peer::Complex>(),
                 output.data<typename Peer::Complex>(), MPI_COMM_WORLD, FFTW_FORWARD, flags);
  Peer::gather_wisdom(MPI_COMM_WORLD);
  if (prints) Peer::save_wisdom(wisdom.c_str());
  for (Index i = 0; i < count; ++i) {
    signal.data<Complex>()[i] =
        Complex(reference::chirp_signal(shape, ours.input_block().first + i));
  }

  double our_best = 1e9, their_best = 1e9;
  for (int round = 0; round < 4; ++round) {
    std::memcpy(input.data(), signal.data(), bytes);
    our_best = std::min(
        our_best, cli::best_collective_time([&] { ours.run(input.data(), output.data()); }, 0));
    their_best = std::min(their_best, cli::best_collective_time([&] { Peer::execute(theirs); }, 0));
  }
  Peer::destroy(theirs);
  if (!prints) return;
  std::printf(
      "%-42s %10.1f %10.1f %7.2fx\n",
      concat(dtype_of<Complex>, " ", shape, transposed ? ", transposed" : ", natural").c_str(),
      1e3 * our_best, 1e3 * their_best, their_best / our_best);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  fftw_mpi_init();
  fftwf_mpi_init();
  set_num_threads(1);
  const bool single = argc < 2 || std::strcmp(argv[1], "c128") != 0;
  Dims given;
  for (int i = 2; i < argc; ++i) given.push_back(std::atoll(argv[i]));
  if (rank == 0) std::printf("%-42s %10s %10s %8s\n", "transform", "ours, ms", "FFTW, ms", "ratio");
  for (const Dims& shape :
       given.empty() ? std::vector<Dims>{{1 << 24}, {256, 256, 256}} : std::vector{given}) {
    for (const bool transposed : {false, true}) {
      (single ? compare<float> : compare<double>)(shape, transposed, rank == 0);
    }
  }
  MPI_Finalize();
  return 0;
}
