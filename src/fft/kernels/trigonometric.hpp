// The steps that turn a Fourier transform into a cosine or sine transform.
//
// Type 1 extends the line to a whole period. Types 2 and 3 are a real transform of the even
// elements followed by the odd ones backwards (Makhoul). Type 4 is a complex one, of half the
// length where that is even. A sine transform of type 2 to 4 is the cosine transform with one side
// reversed and every other sign on the other side flipped.
#pragma once

#include "fft/kernels.hpp"
#include "simd/vec.hpp"

namespace tilewright::TW_ISA {

/// `V` is `T` for a single line, and a vector of it for a panel.
template <class T, class V>
struct TrigonometricSteps {
  struct Value {
    V re, im;
  };

  struct Strided {
    std::byte* data;
    Index step;
    TW_INLINE V& operator[](Index j) const { return *reinterpret_cast<V*>(data + j * step); }
  };

  TW_INLINE static Value twiddled(const fourier::Rewrite& job, Value value, Index k) {
    const T* twiddle = reinterpret_cast<const T*>(job.twiddles) + 2 * k;
    return {value.re * twiddle[0] - value.im * twiddle[1],
            value.re * twiddle[1] + value.im * twiddle[0]};
  }

  TW_INLINE static Strided line_of(const fourier::Rewrite& job, bool reversed) {
    return reversed ? Strided{job.line + (job.length - 1) * job.step, -job.step}
                    : Strided{job.line, job.step};
  }

  TW_INLINE static T end_weight(const fourier::Rewrite& job) {
    return job.kind.orthogonalize ? static_cast<T>(1.41421356237309504880) : 1;
  }

  static void before(const fourier::Rewrite& given) {
    const fourier::Rewrite job = given;
    const Strided x = line_of(job, job.kind.sine && job.kind.type > 2),
                  reals{job.staged, job.real_step};
    auto* values = reinterpret_cast<Value*>(job.staged);
    const Index n = job.length;
    const T sign = job.kind.sine ? -1 : 1;
    if (job.kind.type == 1 && job.kind.sine) {
      reals[0] = reals[n + 1] = V{};
      for (Index j = 0; j < n; ++j) reals[2 * n + 1 - j] = -(reals[j + 1] = x[j]);
    } else if (job.kind.type == 1) {
      reals[0] = x[0] * end_weight(job);
      reals[n - 1] = x[n - 1] * end_weight(job);
      for (Index j = 1; j < n - 1; ++j) reals[2 * n - 2 - j] = reals[j] = x[j];
    } else if (job.kind.type == 2) {
      for (Index j = 0; 2 * j < n; ++j) reals[j] = x[2 * j];
      for (Index j = 0; 2 * j + 1 < n; ++j) reals[n - 1 - j] = sign * x[2 * j + 1];
    } else if (job.kind.type == 3) {
      values[0] = {x[0] * end_weight(job), V{}};
      for (Index k = 1; 2 * k <= n; ++k) {
        const Value product = twiddled(job, {x[k], x[n - k]}, k);
        values[k] = {product.re, -product.im};
      }
    } else if (n % 2 == 0) {
      for (Index j = 0; 2 * j < n; ++j) values[j] = twiddled(job, {x[2 * j], x[n - 1 - 2 * j]}, j);
    } else {
      for (Index j = 0; j < n; ++j) {
        values[j] = twiddled(job, {2 * j < n ? x[2 * j] : -x[2 * (n - j) - 1], V{}}, j);
      }
    }
  }

  static void after(const fourier::Rewrite& given) {
    const fourier::Rewrite job = given;
    const Strided y = line_of(job, job.kind.sine && job.kind.type == 2),
                  reals{job.staged, job.real_step};
    const auto* values = reinterpret_cast<const Value*>(job.staged);
    const Index n = job.length;
    const T sign = job.kind.sine ? -1 : 1, end_factor = 1 / end_weight(job);
    if (job.kind.type == 1 && job.kind.sine) {
      for (Index k = 0; k < n; ++k) y[k] = -values[k + 1].im;
    } else if (job.kind.type == 1) {
      for (Index k = 0; k < n; ++k) y[k] = values[k].re;
      y[0] *= end_factor;
      y[n - 1] *= end_factor;
    } else if (job.kind.type == 2) {
      y[0] = values[0].re * (2 * end_factor);
      for (Index k = 1; 2 * k <= n; ++k) {
        const Value product = twiddled(job, values[k], k);
        y[n - k] = -product.im;
        y[k] = product.re;
      }
    } else if (job.kind.type == 3) {
      for (Index j = 0; 2 * j < n; ++j) y[2 * j] = reals[j];
      for (Index j = 0; 2 * j + 1 < n; ++j) y[2 * j + 1] = sign * reals[n - 1 - j];
    } else if (n % 2 == 0) {
      for (Index k = 0; 2 * k < n; ++k) {
        const Value product = twiddled(job, values[k], k);
        y[2 * k] = product.re;
        y[n - 1 - 2 * k] = -sign * product.im;
      }
    } else {
      for (Index k = 0; k < n; ++k) y[k] = twiddled(job, values[k], k).re * (k % 2 == 0 ? 1 : sign);
    }
  }
};

}  // namespace tilewright::TW_ISA
