// The algorithms behind a distributed transform.
#pragma once

#include <memory>

#include "mpi/pipeline.hpp"
#include "tilewright/distributed.hpp"

namespace tilewright::mpi {

/// Checked arguments, with the piece size chosen.
struct FftProblem : FftOptions {
  DType dtype;
  Dims shape;
};

/// Making one does not communicate, and takes no memory in proportion to the data.
class FftMethod {
 public:
  virtual ~FftMethod() = default;

  virtual Index scratch_bytes() const = 0;
  /// Fills the part of the scratch that lasts from run to run.
  virtual void prepare(std::byte* /*scratch*/) const {}
  virtual void run(const void* input, void* output, std::byte* scratch) const = 0;
  virtual bool works_in_place() const = 0;
  virtual Index split() const { return 1; }
  virtual std::string describe() const = 0;
};

/// For two or three axes.
std::unique_ptr<FftMethod> make_slab_fft(Network& network, const FftProblem& problem);

/// The P of the most even split of a line as P·Q, or 0 if Q would be too large a part of it.
Index even_split(Index length, int ranks);
std::unique_ptr<FftMethod> make_line_fft(Network& network, const FftProblem& problem, Index p);

/// For a line without an even split.
std::unique_ptr<FftMethod> make_chirp_fft(Network& network, const FftProblem& problem);

/// The factor that the problem's norm asks for.
double scale_of(const FftProblem& problem);

/// A matrix that each rank reads or writes a few whole rows or columns of at a time.
inline Stream by_rows(std::vector<Index> starts, Index width, Index element_bytes, Rounds rows) {
  return {std::move(starts), width, element_bytes, [=](int rank, Index round) {
            return Panel{rows(rank, round), {0, width}};
          }};
}
inline Stream by_columns(std::vector<Index> starts, Index width, Index element_bytes,
                         Rounds columns, Index unit = 1) {
  const Index height = starts.back() / width;
  return {std::move(starts), width, element_bytes, [=](int rank, Index round) {
            const Range range = columns(rank, round);
            return Panel{{0, height}, {range.begin * unit, range.end * unit}};
          }};
}

}  // namespace tilewright::mpi
