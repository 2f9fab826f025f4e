target_sources(tilewright_objects PRIVATE activation.cpp block_product.cpp kernels.cpp)
tilewright_kernels(kernels/products.cpp kernels/sums.cpp)
