#include "fft/panel_fft.hpp"

#include <algorithm>
#include <cstring>

namespace tilewright::fourier {
namespace {

Index multiply_modulo(Index a, Index b, Index modulus) {
  return static_cast<Index>(static_cast<__uint128_t>(a) * b % modulus);
}

Index power_modulo(Index base, Index exponent, Index modulus) {
  Index result = 1;
  for (; exponent > 0; exponent /= 2, base = multiply_modulo(base, base, modulus)) {
    if (exponent % 2 == 1) result = multiply_modulo(result, base, modulus);
  }
  return result;
}

Index primitive_root(Index prime) {
  const std::vector<Index> factors = prime_factors(prime - 1);
  for (Index root = 2;; ++root) {
    const auto repeats = [&](Index f) { return power_modulo(root, (prime - 1) / f, prime) == 1; };
    if (std::none_of(factors.begin(), factors.end(), repeats)) return root;
  }
}

}  // namespace

PanelFft::PanelFft(Planner& planner, Index length, Index inputs, Index outputs, int sign,
                   double scale, Index out_step)
    : machine_(planner.machine),
      length_(length),
      inputs_(inputs),
      outputs_(outputs),
      scale_(scale),
      choice_(planner.choose_for_panel(length, inputs, outputs)),
      passes_(choice_.method == PanelChoice::passes ? planner.passes(length, sign, scale, out_step)
                                                    : planner.passes(choice_.inner_length, sign)) {
  if (choice_.method == PanelChoice::passes) return;
  filter_ = planner.memory.allocate(choice_.inner_length, machine_.pair);
  choice_.method == PanelChoice::rader ? prepare_rader(planner.memory, sign)
                                       : prepare_bluestein(planner, sign);
  transform_filter();
}

void PanelFft::prepare_rader(TableMemory& memory, int sign) {
  const Index inner = length_ - 1, generator = primitive_root(length_);
  const Roots roots(length_, sign);
  order_ = memory.allocate(inner, sizeof(Index));
  for (Index j = 0, power = 1; j < inner; ++j, power = power * generator % length_) {
    order_.data<Index>()[j] = power;
    machine_.write_pair(filter_.data(), j == 0 ? 0 : inner - j, roots(power) * (scale_ / inner));
  }
}

void PanelFft::prepare_bluestein(Planner& planner, int sign) {
  const Index inner = choice_.inner_length;
  back_.emplace(planner.passes(inner, -sign));
  chirp_ = planner.memory.allocate(length_, machine_.pair);
  write_chirp(machine_, length_, sign, chirp_.data());
  write_chirp_filter(machine_, chirp_.data(), inputs_, outputs_, inner, scale_ / inner,
                     filter_.data());
}

void PanelFft::transform_filter() {
  const Scratch scratch(kOperation, panel_bytes() + work_bytes());
  const Transfer transfer = machine_.transfer({filter_.data(), machine_.pair, 0}, 1,
                                              choice_.inner_length, scratch.data());
  machine_.panels->gather(transfer);
  passes_.run_in_place(scratch.data(), scratch.data() + panel_bytes());
  machine_.panels->scatter(transfer);
}

Index PanelFft::panel_bytes() const {
  return round_up(greater(length_, choice_.inner_length) * machine_.point, kCacheLineBytes);
}

Index PanelFft::work_bytes() const {
  return passes_.work_bytes() + (choice_.method == PanelChoice::rader ? panel_bytes() : 0);
}

std::string PanelFft::describe() const {
  if (choice_.method == PanelChoice::passes) return passes_.describe();
  return concat(choice_.method == PanelChoice::rader ? "Rader " : "Bluestein ",
                choice_.inner_length, " (", passes_.describe(), ")");
}

// A second transform in the same direction gives the convolution backwards, which is the very
// order in which the input was permuted.
void PanelFft::run_rader(std::byte* panel, std::byte* work) const {
  const PanelKernels& kernels = *machine_.panels;
  const Index inner = length_ - 1;
  std::byte* permuted = work + passes_.work_bytes();
  std::byte* total = permuted + inner * machine_.point;
  kernels.permute(panel, permuted, order_.data<Index>(), inner);
  passes_.run_in_place(permuted, work);
  kernels.add_points(panel, scale_, permuted, scale_, total);
  kernels.multiply_shared(permuted, filter_.data(), inner);
  kernels.add_points(panel, scale_, permuted, 1, permuted);
  passes_.run_in_place(permuted, work);
  kernels.permute_back(permuted, panel, order_.data<Index>(), inner);
  std::memcpy(panel, total, machine_.point);
}

void PanelFft::run(std::byte* panels, Index next, Index count, std::byte* work) const {
  const Index point = machine_.point, zeros = greater(length_, choice_.inner_length) - inputs_;
  for (Index index = 0; index < count; ++index) {
    std::byte* panel = panels + index * next;
    if (zeros > 0) std::memset(panel + inputs_ * point, 0, zeros * point);
    if (choice_.method == PanelChoice::rader) run_rader(panel, work);
    if (choice_.method == PanelChoice::bluestein) run_bluestein(panel, work);
  }
  const Port all{panels, point, next, false};
  if (choice_.method == PanelChoice::passes) passes_.run(all, all, count, work);
}

void PanelFft::run_bluestein(std::byte* panel, std::byte* work) const {
  const auto multiply = machine_.panels->multiply_shared;
  multiply(panel, chirp_.data(), inputs_);
  passes_.run_in_place(panel, work);
  multiply(panel, filter_.data(), choice_.inner_length);
  back_->run_in_place(panel, work);
  multiply(panel, chirp_.data(), outputs_);
}

}  // namespace tilewright::fourier
