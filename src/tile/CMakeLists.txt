target_sources(tilewright_objects PRIVATE activation.cpp block_product.cpp block_sizes.cpp kernels.cpp)
tilewright_kernels(kernels/products.cpp kernels/sums.cpp)
