target_sources(tilewright_objects PRIVATE
  bigint.cpp cached_product.cpp four_step.cpp karatsuba.cpp moduli.cpp product.cpp schoolbook.cpp
  transform.cpp)
tilewright_kernels(kernels/ntt.cpp)
