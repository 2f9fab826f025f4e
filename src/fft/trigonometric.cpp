// Cosine and sine transforms, as Fourier transforms with a step before and after.
//
// Type 1 extends the line to a whole period. Types 2 and 3 are a real transform of the even
// elements followed by the odd ones backwards (Makhoul). Type 4 is a complex one, of half the
// length where that is even. A sine transform of type 2 to 4 is the cosine transform with one side
// reversed and every other sign on the other side flipped.
#include <numbers>

#include "fft/staged.hpp"

namespace tilewright::fourier {
namespace {

Problem inner_problem(const Problem& problem, Trigonometric kind) {
  const Index n = problem.length;
  Problem inner{
      .form = Form::from_real, .length = n, .scale = problem.scale, .count = problem.count};
  if (kind.type == 1) inner.length = 2 * (kind.sine ? n + 1 : n - 1);
  if (kind.type == 3) inner.form = Form::to_real, inner.sign = 1;
  if (kind.type == 4) inner.form = Form::complex, inner.length = n % 2 == 0 ? n / 2 : n;
  return inner;
}

template <class T>
class TrigonometricTransform final : public Staged {
 public:
  TrigonometricTransform(Planner& planner, const Problem& problem, Trigonometric kind)
      : Staged(planner, inner_problem(problem, kind),
               concat(kind.sine ? "DST-" : "DCT-", kind.type)),
        n_(problem.length),
        kind_(kind),
        odd_sign_(kind.sine ? -1 : 1),
        end_weight_(kind.orthogonalize ? std::numbers::sqrt2_v<T> : 1) {
    if (kind.type == 1) return;
    // Each table holds weight·exp(−πi(step·j + offset)/4n).
    const Roots roots(8 * n_, -1);
    const auto table = [&](Index count, Index step, Index offset, double weight) {
      Buffer pairs = planner.memory.allocate(count, sizeof(Value));
      for (Index j = 0; j < count; ++j) {
        planner.machine.write_pair(pairs.data(), j, roots(step * j + offset) * weight);
      }
      return pairs;
    };
    if (kind.type == 2) after_ = table(n_ / 2 + 1, 2, 0, 2);
    if (kind.type == 3) before_ = table(n_ / 2 + 1, 2, 0, 1);
    if (kind.type == 4) {
      const bool even = n_ % 2 == 0;
      before_ = even ? table(n_ / 2, 4, 1, 1) : table(n_, 4, 0, 1);
      after_ = even ? table(n_ / 2, 4, 0, 2) : table(n_, 2, 1, 2);
    }
  }

 private:
  struct Value {
    T re, im;
    Value operator*(Value b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  };

  Strided<T> line_of(Lines lines, bool reversed) const {
    return reversed ? Strided<T>{lines.data + (n_ - 1) * lines.step, -lines.step}
                    : Strided<T>{lines.data, lines.step};
  }

  void load(Lines in, std::byte* staged) const override {
    const Strided<T> x = line_of(in, kind_.sine && kind_.type > 2);
    T* reals = reinterpret_cast<T*>(staged);
    auto* values = reinterpret_cast<Value*>(staged);
    const Value* twiddles = before_.data<Value>();
    const Index n = n_;
    if (kind_.type == 1 && kind_.sine) {
      reals[0] = reals[n + 1] = 0;
      for (Index j = 0; j < n; ++j) reals[2 * n + 1 - j] = -(reals[j + 1] = x[j]);
    } else if (kind_.type == 1) {
      reals[0] = x[0] * end_weight_;
      reals[n - 1] = x[n - 1] * end_weight_;
      for (Index j = 1; j < n - 1; ++j) reals[2 * n - 2 - j] = reals[j] = x[j];
    } else if (kind_.type == 2) {
      const T sign = odd_sign_;
      for (Index j = 0; 2 * j < n; ++j) reals[j] = x[2 * j];
      for (Index j = 0; 2 * j + 1 < n; ++j) reals[n - 1 - j] = sign * x[2 * j + 1];
    } else if (kind_.type == 3) {
      values[0] = {x[0] * end_weight_, 0};
      for (Index k = 1; 2 * k <= n; ++k) {
        const Value product = Value{x[k], x[n - k]} * twiddles[k];
        values[k] = {product.re, -product.im};
      }
    } else if (n % 2 == 0) {
      for (Index j = 0; 2 * j < n; ++j) values[j] = Value{x[2 * j], x[n - 1 - 2 * j]} * twiddles[j];
    } else {
      for (Index j = 0; j < n; ++j) {
        const T value = 2 * j < n ? x[2 * j] : -x[2 * (n - j) - 1];
        values[j] = {value * twiddles[j].re, value * twiddles[j].im};
      }
    }
  }

  void store(const std::byte* staged, Lines out) const override {
    const Strided<T> y = line_of(out, kind_.sine && kind_.type == 2);
    const T* reals = reinterpret_cast<const T*>(staged);
    const auto* values = reinterpret_cast<const Value*>(staged);
    const Value* twiddles = after_.data<Value>();
    const Index n = n_;
    const T sign = odd_sign_;
    if (kind_.type == 1 && kind_.sine) {
      for (Index k = 0; k < n; ++k) y[k] = -values[k + 1].im;
    } else if (kind_.type == 1) {
      for (Index k = 0; k < n; ++k) y[k] = values[k].re;
      y[0] /= end_weight_;
      y[n - 1] /= end_weight_;
    } else if (kind_.type == 2) {
      y[0] = 2 * values[0].re / end_weight_;
      for (Index k = 1; 2 * k <= n; ++k) {
        const Value product = values[k] * twiddles[k];
        y[n - k] = -product.im;
        y[k] = product.re;
      }
    } else if (kind_.type == 3) {
      for (Index j = 0; 2 * j < n; ++j) y[2 * j] = reals[j];
      for (Index j = 0; 2 * j + 1 < n; ++j) y[2 * j + 1] = sign * reals[n - 1 - j];
    } else if (n % 2 == 0) {
      for (Index k = 0; 2 * k < n; ++k) {
        const Value product = values[k] * twiddles[k];
        y[2 * k] = product.re;
        y[n - 1 - 2 * k] = -sign * product.im;
      }
    } else {
      for (Index k = 0; k < n; ++k) y[k] = (values[k] * twiddles[k]).re * (k % 2 == 0 ? 1 : sign);
    }
  }

  Index n_;
  Trigonometric kind_;
  T odd_sign_, end_weight_;
  Buffer before_, after_;
};

}  // namespace

TransformPointer make_trigonometric(Planner& planner, const Problem& problem, Trigonometric kind) {
  if (planner.machine.single) {
    return std::make_unique<TrigonometricTransform<float>>(planner, problem, kind);
  }
  return std::make_unique<TrigonometricTransform<double>>(planner, problem, kind);
}

}  // namespace tilewright::fourier
