#include <optional>

#include "bigint/arguments.hpp"
#include "mpi/agreement.hpp"
#include "mpi/operations.hpp"
#include "mpi/product.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::mpi {

void multiply(Network& network, bigint::Limb* product, const bigint::Limb* a, Index a_size,
              const bigint::Limb* b, Index b_size, Index piece_bytes) {
  constexpr std::string_view kOperation = "mpi.multiply";
  check_same(network, kOperation,
             {{"a_size", a_size}, {"b_size", b_size}, {"piece_bytes", piece_bytes}});
  const auto own = [&](Index size) {
    return block_of(size, network.ranks(), network.rank()).count;
  };

  // Residues travel in the kernels' encoding and in one layout, so ranks on different CPUs settle
  // on the least of them.
  enum { kIsa, kCache, kThreads, kApart, kTraits };
  Index traits[kTraits];
  together(network, kOperation, [&] {
    bigint::check_sizes(kOperation, a_size, b_size);
    if (piece_bytes < 0) fail_value(kOperation, "piece_bytes must not be negative");
    bigint::check_limbs(kOperation, {product, own(a_size + b_size)}, {a, own(a_size)},
                        {b, own(b_size)});
    traits[kIsa] = -static_cast<Index>(active_isa());
    traits[kCache] = -bigint::Machine::current().cache_words;
    traits[kThreads] = available_threads();
    traits[kApart] = a_size != b_size || (a != b && own(a_size) > 0) ? 1 : 0;
  });
  network.take_largest(traits);
  if (a_size < b_size) {
    std::swap(a, b);
    std::swap(a_size, b_size);
  }
  if (b_size == 0) return static_cast<void>(std::fill_n(product, own(a_size), 0));

  bigint::Machine machine = bigint::Machine::on(static_cast<Isa>(-traits[kIsa]));
  machine.cache_words = -traits[kCache];
  const bigint::DefaultRounding rounding;
  std::optional<DistributedProduct> method;
  together(network, kOperation, [&] {
    method.emplace(network, machine, bigint::Sizes{a_size, b_size, traits[kApart] == 0},
                   static_cast<int>(traits[kThreads]), piece_bytes);
  });
  check_memory(network, kOperation,
               method->scratch_bytes() + own(a_size + b_size) * bigint::kLimbBytes);
  std::optional<Scratch> scratch;
  together(network, kOperation, [&] { scratch.emplace(kOperation, method->scratch_bytes()); });
  method->run(product, a, b, scratch->data());
}

}  // namespace tilewright::mpi
