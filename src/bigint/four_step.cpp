#include "bigint/four_step.hpp"

#include "base/memory.hpp"
#include "parallel/parallel.hpp"

namespace tilewright::bigint {
namespace {

/// With fewer rows, rounding the length up to whole ones wastes too much.
constexpr Index kLeastRows = 32;

/// Empirical.
constexpr Index kManyRows = 128;

/// Each sharer gets about this many strips and rows, so that they all finish together.
constexpr Index kTasksPerSharer = 8;

/// Every strip runs through all pages of a matrix, so threads would meet at each fresh page and
/// all wait while the system clears it. This has them clear different ones.
void touch_pages(Word* words, Index count, int workers) {
  constexpr Index kPageWords = 512, kTaskWords = Index{1} << 19;
  parallel_for(ceil_div(count, kTaskWords), workers, [&](Index task, int) {
    const Index end = lesser((task + 1) * kTaskWords, count);
    for (Index i = task * kTaskWords; i < end; i += kPageWords) words[i] = 0;
  });
}

}  // namespace

FourStep::FourStep(const Machine& machine, const Sizes& sizes, Index sharers)
    : kernels_(*machine.kernels),
      bits_(coefficient_bits(sizes.b, machine.max_bits)),
      length_(coefficients_in(sizes.a, bits_) + coefficients_in(sizes.b, bits_) - 1) {
  // Two rows fill the cache, unless that leaves too few of them.
  const Index size = power_of_two_from(length_),
              tasks = power_of_two_from(kTasksPerSharer * sharers);
  columns_ =
      greater(kernels_.granule, lesser(machine.cache_words / 2, size / greater(kLeastRows, tasks)));
  // With many, rows spill into the shared cache so that strips are wide enough to stream well.
  while (size / columns_ > kManyRows * sharers && columns_ < 2 * machine.cache_words) columns_ *= 2;
  // Beyond all caches, a strip and two rows grow alike.
  while (size / columns_ * kBlockSize > 2 * columns_) columns_ *= 2;
  rows_ = ceil_div(length_, columns_);
  tree_rows_ = power_of_two_from(rows_);
  strip_width_ = greater(kBlockSize, lesser(machine.cache_words / tree_rows_, columns_ / tasks));
  moduli_ = &Moduli::get(kernels_, greater(tree_rows_ / 2, columns_ / kLeafSize));
}

Index FourStep::buffer_words() const {
  return greater(tree_rows_ * strip_width_, Moduli::subtree_words(columns_ / kLeafSize));
}

void FourStep::transform_strip(int prime, Number number, Index width, Index column, Word* matrix,
                               Index pitch, Word* buffer) const {
  const Index filled_rows =
      ceil_div(greater(coefficients_in(number.size, bits_) - column, 1), width);
  const Index filled = lesser(filled_rows, rows_);
  const Tree tree = moduli_->tree(prime);
  kernels_.split({number.limbs, number.size, bits_}, {column, strip_width_, filled, width},
                 tree.prime, 1, buffer, 0);
  kernels_.forward(tree, 0, buffer, tree_rows_ * strip_width_, filled * strip_width_,
                   rows_ * strip_width_, strip_width_);
  kernels_.copy_rows(matrix + column, pitch, buffer, strip_width_, rows_, strip_width_);
}

void FourStep::multiply_row(int prime, Index row, Word* a, Word* b, Word* buffer) const {
  const Index leaves = columns_ / kLeafSize;
  const Tree tree = moduli_->subtree(kernels_, prime, row, leaves, buffer);
  if (b != a) kernels_.forward(tree, 1, b, columns_, columns_, columns_, kLeafSize);
  kernels_.forward(tree, 1, a, columns_, columns_, columns_, kLeafSize);
  kernels_.multiply_leaves(tree, leaves, a, b, columns_);
  kernels_.inverse(tree, 1, a, columns_, columns_, kLeafSize);
}

void FourStep::invert_strip(int prime, Word* strip, Index pitch, Word* buffer) const {
  kernels_.copy_rows(buffer, strip_width_, strip, pitch, rows_, strip_width_);
  kernels_.inverse(moduli_->tree(prime), 0, buffer, tree_rows_ * strip_width_, rows_ * strip_width_,
                   strip_width_);
  kernels_.copy_rows(strip, pitch, buffer, strip_width_, rows_, strip_width_);
}

std::string FourStep::describe() const {
  return concat("four-step transform of ", rows_, " x ", columns_, " coefficients of ", bits_,
                " bits");
}

FourStepProduct::FourStepProduct(const Machine& machine, const Sizes& sizes, int threads)
    : stages_(machine, sizes, threads),
      sizes_(sizes),
      workers_(threads),
      // An odd number of cache lines spreads a strip over all the cache's sets.
      pitch_(stages_.columns() + 9 * kLineWords),
      matrix_words_(stages_.rows() * pitch_),
      b_in_product_(matrix_words_ + kLineWords <= sizes.a + sizes.b) {
  ScratchLayout layout(kOperation);
  layout.add((kPrimeCount + (sizes.square || b_in_product_ ? 0 : 1)) * matrix_words_, sizeof(Word));
  buffers_offset_ = layout.add(workers_ * stages_.buffer_words(), sizeof(Word));
  spills_offset_ = layout.add(stages_.rows(), sizeof(DoubleLimb));
  scratch_bytes_ = layout.bytes();
}

void FourStepProduct::run(Limb* product, Number a, Number b, std::byte* scratch) const {
  Word* const matrices = reinterpret_cast<Word*>(scratch);
  Word* const spare =
      b_in_product_ ? cache_aligned(product) : matrices + kPrimeCount * matrix_words_;
  const auto buffer = [&](int worker) {
    return reinterpret_cast<Word*>(scratch + buffers_offset_) + worker * stages_.buffer_words();
  };
  const Index columns = stages_.columns();

  if (workers_ > 1) {
    touch_pages(matrices, kPrimeCount * matrix_words_, workers_);
    if (!sizes_.square) touch_pages(spare, matrix_words_, workers_);
  }
  for (int prime = 0; prime < kPrimeCount; ++prime) {
    Word* const a_matrix = matrices + prime * matrix_words_;
    Word* const b_matrix = sizes_.square ? a_matrix : spare;
    const auto transform = [&](Number number, Word* matrix) {
      stages_.for_each_strip(columns, workers_, [&](Index column, int worker) {
        stages_.transform_strip(prime, number, columns, column, matrix, pitch_, buffer(worker));
      });
    };
    if (!sizes_.square) transform(b, b_matrix);
    transform(a, a_matrix);
    parallel_for(stages_.rows(), workers_, [&](Index row, int worker) {
      stages_.multiply_row(prime, row, a_matrix + row * pitch_, b_matrix + row * pitch_,
                           buffer(worker));
    });
    stages_.for_each_strip(columns, workers_, [&](Index column, int worker) {
      stages_.invert_strip(prime, a_matrix + column, pitch_, buffer(worker));
    });
  }
  recombine_rows(stages_.kernels(), stages_.recombination(),
                 {matrices, matrix_words_, pitch_, columns}, stages_.length(), product,
                 a.size + b.size, reinterpret_cast<DoubleLimb*>(scratch + spills_offset_),
                 workers_);
}

}  // namespace tilewright::bigint
