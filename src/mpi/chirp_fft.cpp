// Bluestein's algorithm, for lengths such as primes, whose columns would not fit one rank. With
// c[j] = exp(sign·πij²/N), the transform is c times the convolution of c·x with c's conjugate. The
// convolution runs through padded transforms, whose spectrum can stay in transposed order.
#include <cmath>
#include <cstring>

#include "fft/planner.hpp"
#include "mpi/fft_method.hpp"

namespace tilewright::mpi {
namespace {

using fourier::Pair;

class ChirpFft final : public FftMethod {
 public:
  ChirpFft(Network& network, const FftProblem& problem)
      : rank_(network.rank()),
        machine_(problem.dtype == DType::c64, active_isa()),
        length_(problem.shape[0]),
        side_(fourier::next_smooth(
            static_cast<Index>(std::sqrt(2.0 * static_cast<double>(length_))))),
        padded_(side_ * fourier::next_smooth(ceil_div(2 * length_ - 1, side_))),
        scale_(scale_of(problem)),
        roots_(2 * length_, problem.inverse ? 1 : -1),
        block_(block_of(padded_, network.ranks(), rank_)),
        rounds_(length_, network.ranks(), problem.piece_bytes / machine_.pair),
        forward_(plan_padded(network, problem, false)),
        inverse_(plan_padded(network, problem, true)),
        spread_(network, rounds_.count(), problem.piece_bytes, {head_of(length_, network)},
                {head_of(padded_, network)}),
        collect_(network, rounds_.count(), problem.piece_bytes, {head_of(padded_, network)},
                 {head_of(length_, network)}),
        block_bytes_(round_up(block_.count * machine_.pair, kCacheLineBytes)) {}

  /// The filter's spectrum, the padded line, and what the current step needs.
  Index scratch_bytes() const override {
    return 2 * block_bytes_ + std::max({forward_->scratch_bytes(), inverse_->scratch_bytes(),
                                        spread_.scratch_bytes(), collect_.scratch_bytes()});
  }
  bool works_in_place() const override { return true; }

  void prepare(std::byte* scratch) const override {
    for (Index i = 0; i < block_.count; ++i) {
      const Index distance = lesser(block_.first + i, padded_ - block_.first - i);
      machine_.write_pair(scratch, i,
                          distance < length_ ? chirp(distance).conjugate() * scale_ : Pair{});
    }
    forward_->run(scratch, scratch, scratch + 2 * block_bytes_);
  }

  void run(const void* input, void* output, std::byte* scratch) const override {
    std::byte *const line = scratch + block_bytes_, *const rest = line + block_bytes_;
    const auto times_chirp = [&](Index round, const auto& in, const auto& out) {
      multiply_by_chirp(rounds_(rank_, round), static_cast<const std::byte*>(in[0]),
                        static_cast<std::byte*>(out[0]));
    };
    const Index data = std::clamp<Index>(length_ - block_.first, 0, block_.count) * machine_.pair;
    std::memset(line + data, 0, block_bytes_ - data);
    spread_.run({input}, {line}, rest, times_chirp);
    forward_->run(line, line, rest);
    for (Index i = 0; i < block_.count; ++i) {
      machine_.write_pair(line, i, machine_.read_pair(line, i) * machine_.read_pair(scratch, i));
    }
    inverse_->run(line, line, rest);
    collect_.run({line}, {output}, rest, times_chirp);
  }

  std::string describe() const override {
    return concat("Bluestein, through two of [", forward_->describe(), "]");
  }

 private:
  Index square_of(Index j) const {
    return static_cast<Index>(static_cast<__uint128_t>(j) * j % (2 * length_));
  }
  Pair chirp(Index j) const { return roots_(square_of(j)); }

  void multiply_by_chirp(Range range, const std::byte* in, std::byte* out) const {
    Index square = square_of(range.begin);
    for (Index i = 0; i < range.size(); ++i) {
      machine_.write_pair(out, i, machine_.read_pair(in, i) * roots_(square));
      square += 2 * (range.begin + i) + 1;
      if (square >= 2 * length_) square -= 2 * length_;
    }
  }

  /// The first N elements of a line, as a matrix of one column.
  Stream head_of(Index length, const Network& network) const {
    return by_rows(block_starts(length, network.ranks()), 1, machine_.pair, rounds_);
  }

  std::unique_ptr<FftMethod> plan_padded(Network& network, FftProblem problem, bool inverse) const {
    problem.shape = {padded_};
    problem.inverse = inverse;
    problem.norm = FftNorm::backward;
    problem.order = inverse ? Order::transposed_input : Order::transposed_output;
    return make_line_fft(network, problem, side_);
  }

  int rank_;
  fourier::Machine machine_;
  Index length_, side_, padded_;
  double scale_;
  fourier::Roots roots_;
  Block block_;
  Rounds rounds_;
  std::unique_ptr<FftMethod> forward_, inverse_;
  Pipeline spread_, collect_;
  Index block_bytes_;
};

}  // namespace

std::unique_ptr<FftMethod> make_chirp_fft(Network& network, const FftProblem& problem) {
  return std::make_unique<ChirpFft>(network, problem);
}

}  // namespace tilewright::mpi
