target_sources(tilewright_objects PRIVATE activation.cpp block_product.cpp kernels.cpp)
tilewright_kernels(kernels/products.cpp)
tilewright_kernels(NO_DOT kernels/sums.cpp)
